import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import ExifTags, Image
from pycocotools.coco import COCO

import lmsdet

FORMATS = ["voc", "yolo", "coco"]


def described(dataset):
    return {
        (split, sample.read().pixels.tobytes()): sorted(
            (dataset.classes[label], *box)
            for label, box in zip(sample.labels, sample.boxes.round(2).tolist(), strict=True)
        )
        for split in dataset.splits
        for sample in dataset[split]
    }


@pytest.mark.parametrize("to", FORMATS)
def test_a_dataset_reads_back_the_same(shapes, tmp_path, to):
    """With images of one name, one with spaces, one with no box, and one whose boxes ignore its orientation."""
    samples = list(shapes["train"])
    for place, name in enumerate(["a/x.jpg", "b/X.jpg", "b/my cat.v2.JPG"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        samples[place] = replace(samples[place], path=shutil.copy(samples[place].path, tmp_path / name))
    samples[3] = replace(samples[3], boxes=np.zeros((0, 4)), labels=np.zeros(0, int), difficult=np.zeros(0, bool))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.open(samples[4].path).save(tmp_path / "turned.jpg", exif=exif)
    samples[4] = replace(samples[4], path=tmp_path / "turned.jpg", exif=False)
    dataset = lmsdet.Dataset(["no", "yes: 1"], {"train": samples, "val": shapes.splits["val"]})
    lmsdet.convert(dataset, tmp_path / "out", to)
    back = lmsdet.read_dataset(tmp_path / "out")
    assert described(back) == described(dataset) and back.classes == dataset.classes and not back.problems


def test_pycocotools_reads_the_boxes_and_the_ignored_regions(shapes, tmp_path):
    sample = replace(shapes[0], regions=np.float32([[1, 2, 11, 22]]))
    lmsdet.convert(lmsdet.Dataset(shapes.classes, {"train": [sample]}), tmp_path, "coco")
    coco = COCO(tmp_path / "annotations/instances_train.json")
    assert [box["bbox"] for box in coco.loadAnns(coco.getAnnIds(iscrowd=True))] == [[1, 2, 10, 20]] * 2
    assert coco.anns[1]["bbox"][:2] == sample.boxes[0, :2].tolist()
    assert coco.cats[coco.anns[1]["category_id"]]["name"] == shapes.classes[sample.labels[0]]


def test_what_a_format_cannot_hold_is_reported(shapes, tmp_path, caplog):
    sample = replace(shapes[0], regions=np.float32([[1, 2, 11, 22]]), difficult=np.array([True, False]))
    lmsdet.convert(lmsdet.Dataset(shapes.classes, {"train": [sample]}), tmp_path, "yolo")
    assert "1 difficult boxes" in caplog.text and "1 ignored regions" in caplog.text


def test_a_folder_in_use_is_left_alone(shapes_folder, tmp_path, run_lmsdet):
    (tmp_path / "mine.txt").write_text("precious")
    done = run_lmsdet("convert", shapes_folder, "--to", "COCO", "--out", tmp_path)
    assert done.returncode == 1 and "is not empty" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def test_a_dataset_is_indexed_and_sliced_across_its_splits(shapes):
    samples = list(shapes)
    assert shapes[0] is samples[0] and shapes[-1] is samples[-1]
    assert {split: len(each) for split, each in shapes[22:27].splits.items()} == {"train": 2, "val": 3}
    assert list(shapes[[3, 1]]) == [samples[3], samples[1]]
    assert list(shapes[np.arange(32) % 16 == 0]) == [samples[0], samples[16]]
    with pytest.raises(IndexError):
        shapes[32]
