"""Labels and splits as real tools leave them."""

import json

import numpy as np
import pytest
from PIL import Image

from lmsdet import read_dataset

ROW, CAT = "0 0.25 0.5 0.5 0.2\n", ("cat", 0, 40, 100, 60)


def stems(dataset):
    return {split: sorted(sample.path.stem for sample in samples) for split, samples in dataset.splits.items()}


def test_each_label_lands_on_its_own_image_whatever_suffixes_the_names_hold(tmp_path, put):
    images = ["a.jpg", "a.jpg.jpg", "a.webp.png", "b.v2.jpg"]
    for number, name in enumerate(images):
        put(name), put(f"{name.rpartition('.')[0]}.txt", f"{number} 0.5 0.5 0.5 0.5")
    put("classes.txt", "\n".join(images)), put("b.png.txt", ROW), put("b.jpg")
    data = read_dataset(tmp_path)
    assert {sample.path.name: [data.classes[label] for label in sample.labels] for sample in data} == {
        **{name: [name] for name in images}, "b.jpg": [],
    }  # fmt: skip


def test_a_label_whose_image_is_gone_does_not_take_another_folder_s(tmp_path, put, boxes):
    put("images/mon/b.jpg"), put("labels/mon/b.txt", ROW), put("labels/mon/a.txt", ROW), put("images/tue/a.jpg")
    put("classes.txt", "cat")
    assert boxes(read_dataset(tmp_path)) == {"b": [CAT]}


@pytest.mark.parametrize(("rows", "noted"), [
    (ROW * 2, True), (ROW.strip() + " 0.93", False), (ROW.strip() + " 0.93 17", False), (ROW.strip() + " 0.93 1", True),
    ("0 0 0.4 0.5 0.4 0.3 0.6", False),
])  # fmt: skip
def test_repeats_confidences_and_track_ids(tmp_path, put, boxes, rows, noted):
    put("a.jpg"), put("a.txt", rows), put("classes.txt", "cat")
    data = read_dataset(tmp_path)
    assert (boxes(data), bool(data.problems)) == ({"a": [CAT]}, noted)


@pytest.mark.parametrize(("text", "classes"), [
    ("# mine\ncat  # the first\n//dog\nC#", ("cat", "C#")), ("0: cat\n1: dog", ("cat", "dog")),
    ("#1 screw\n2 euros", ("#1 screw", "2 euros")),
])  # fmt: skip
def test_comments_and_numbers_among_class_names(tmp_path, put, text, classes):
    put("a.jpg"), put("a.txt", ROW), put("classes.txt", text)
    assert read_dataset(tmp_path).classes == classes


def test_cvat_s_turned_boxes_and_masks_in_coco(tmp_path, put, boxes):
    annotations = [
        {"bbox": [80, 45, 40, 10], "attributes": {"rotation": 270.0}},
        {"bbox": [0, 40, 100, 20], "attributes": {}, "iscrowd": 1, "segmentation": {"counts": [], "size": [100, 200]}},
    ]
    content = {"images": [{"id": 1, "file_name": "a.jpg"}], "categories": [{"id": 1, "name": "cat"}]}
    content["annotations"] = [each | {"image_id": 1, "category_id": 1} for each in annotations]
    put("a.jpg"), put("instances_default.json", json.dumps(content))
    assert boxes(read_dataset(tmp_path)) == {"a": [("cat", 95, 30, 105, 70), CAT]}


@pytest.mark.parametrize(("header", "box"), [
    ("", (9, 19, 10, 40)),
    ("<owner><name>Label Studio</name></owner>", None),
    ("<source><annotation>Unknown</annotation><image>Unknown</image></source>", None),
])  # fmt: skip
def test_where_voc_counts_from(tmp_path, put, xml, boxes, header, box):
    """A box from 10 to 10 is one pixel wide where pixels count from 1, and has no area where corners count from 0."""
    (
        put("a.jpg"),
        put("a.xml", xml(("cat", 50, 20, 60, 40), ("cat", 10, 20, 10, 40)).replace("<size>", f"{header}<size>")),
    )
    expected = [("cat", 49, 19, 60, 40), ("cat", *box)] if box else [("cat", 50, 20, 60, 40)]
    assert boxes(read_dataset(tmp_path)) == {"a": expected}


def test_no_box_at_all_and_files_that_are_skipped_are_problems(tmp_path, put):
    put("a.jpg"), put("a.txt", ""), put("classes.txt", "cat"), put("b.dng", b"raw")
    first, second = (problem.cause for problem in read_dataset(tmp_path).problems)
    assert ".dng files" in first and "no box in any image" in second


@pytest.mark.parametrize("given", ["", "pets.data"])
def test_darknet_s_data_file_names_the_lists(tmp_path, put, given):
    for stem in "ab":
        put(f"{stem}.jpg"), put(f"{stem}.txt", ROW), put(f"list_{stem}.txt", f"/home/me/{stem}.jpg")
    put("pets.data", "train = cfg\\list_a.txt\nvalid=/home/me/list_b.txt\nnames = pets.lst"), put("pets.lst", "cat")
    data = read_dataset(tmp_path / given)
    assert (stems(data), data.classes) == ({"train": ["a"], "val": ["b"]}, ("cat",))


@pytest.mark.parametrize(("folder", "split"), [
    ("eval", "val"), ("Dev set", "val"), ("hold-out", "val"), ("night_test", "test"), ("medieval", "train"),
])  # fmt: skip
def test_a_folder_beside_train_is_held_out_or_named(tmp_path, put, folder, split):
    root = tmp_path / "pets"
    for name in ("train/a", "valid/b", f"{folder}/images/c"):
        put(f"pets/{name}.jpg"), put(f"pets/{name}.txt", ROW), put("pets/classes.txt", "cat")
    data = read_dataset(root)
    assert "c" in stems(data)[split]
    assert [problem.path.name for problem in data.problems] == [folder] * (split == "train")


def test_kitti_s_test_list_never_names_training_images(tmp_path, put):
    for number in range(3):
        (
            put(f"training/image_2/{number}.png"),
            put(f"training/label_2/{number}.txt", "Car 0 0 0 8 8 24 24 1 1 1 0 0 9 0"),
        )
    put("ImageSets/train.txt", "0"), put("ImageSets/val.txt", "1"), put("ImageSets/test.txt", "0\n1\n2")
    assert stems(read_dataset(tmp_path)) == {"train": ["0"], "val": ["1"]}


@pytest.mark.parametrize(("name", "moves", "in_a_run"), [
    ("frame_{}", False, True), ("IMG_{}", True, True), ("IMG_{}", False, False),
])  # fmt: skip
def test_a_video_s_frames_are_held_out_in_a_run_and_photos_are_not(tmp_path, put, name, moves, in_a_run):
    for number in range(40):
        scene = Image.fromarray(np.random.default_rng(0 if moves else number).integers(0, 255, (6, 8), np.uint8))
        scene.resize((64, 48)).rotate(number / 4).save(tmp_path / f"{name.format(number)}.png")
        put(f"{name.format(number)}.txt", ROW)
    held = stems(read_dataset(tmp_path))["val"]
    assert len(held) == 6 and (held == [name.format(number) for number in range(34, 40)]) == in_a_run
