import json

import pytest

from lmsdet import LmsdetError, read_dataset

KITTI = """\
Car 0.25 1 -1.58 10.50 20.00 60.00 80.00 1.65 1.67 3.64 -0.65 1.71 46.70 -1.59
DontCare -1 -1 -10 100.00 10.00 150.00 30.00 -1 -1 -1 -1000 -1000 -1000 -10
Person_sitting 0.00 2 0.1 70.00 20.00 90.00 60.00 1.2 0.6 0.8 1.0 1.5 9.0 0.1
Pedestrian 0.00 0 0.1 110.00 40.00 130.00 90.00 1.2 0.6 0.8 1.0 1.5 9.0 0.1
"""


def coco(name="a.jpg", extra=()):
    return {
        "images": [{"id": 42, "file_name": name, "width": 200, "height": 100}],
        "categories": [{"id": 90, "name": "ant"}, {"id": 9, "name": "dog"}],
        "annotations": [
            {"id": 1, "image_id": 42, "category_id": 90, "bbox": [10, 20, 50, 60], "area": 700},
            {"id": 2, "image_id": 42, "category_id": 9, "bbox": [0, 0, 30, 30], "iscrowd": 1},
            *extra,
        ],
    }


def test_coco_tree_with_other_tasks_beside_it(tmp_path, put, boxes):
    for split in ("train2017", "val2017"):
        put(f"{split}/a.jpg"), put(f"annotations/instances_{split}.json", json.dumps(coco()))
        put(f"annotations/person_keypoints_{split}.json", json.dumps(coco()))
    data = read_dataset(tmp_path)
    assert (data.classes, data.problems, len(data)) == (("dog", "ant"), (), 2)
    (sample,) = read_dataset(tmp_path / "annotations/instances_val2017.json")["val"]
    assert (sample.path.parent.name, boxes(data["val"])) == ("val2017", {"a": [("ant", 10, 20, 60, 80)]})
    assert (sample.area.tolist(), sample.regions.tolist()) == ([700], [[0, 0, 30, 30]])
    assert [len(each.regions) for each in data.pick(["ant"])] == [0, 0]


def test_roboflows_coco_has_no_heading_class(tmp_path, put):
    content = coco()
    content["categories"] = [
        {"id": 0, "name": "pets"},
        *({**c, "supercategory": "pets"} for c in content["categories"]),
    ]
    put("valid/a.jpg"), put("valid/_annotations.coco.json", json.dumps(content).encode("utf-16"))
    assert read_dataset(tmp_path)["val"].classes == ("dog", "ant")


def test_bad_coco_entries_are_named(tmp_path, put, boxes):
    bad = [
        {"id": 3, "image_id": 42, "category_id": 5, "bbox": [1, 1, 5, 5]},
        {"id": 4, "image_id": "42", "category_id": 9, "bbox": None},
        {"id": 5, "image_id": 7, "category_id": 9, "bbox": [1, 1, 5, 5]},
    ]
    content = coco("D:\\shots\\a.jpg", bad)
    content["images"].append({"id": 43, "file_name": "gone.jpg"})
    put("images/a.jpg"), put("result.json", json.dumps(content))
    data = read_dataset(tmp_path)
    assert boxes(data) == {"a": [("ant", 10, 20, 60, 80)]}
    for words, problem in zip(["annotation 3", "annotation 4", "gone.jpg", "image 7"], data.problems, strict=True):
        assert words in problem.cause


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"images": [\n', r"set\.json:2"), ('{"images": [3]}', '"images" must be'), ("[]", "not a dataset")],
)
def test_json_that_is_not_coco(put, content, message):
    with pytest.raises(LmsdetError, match=message):
        read_dataset(put("set.json", content))


def test_kitti_with_a_merge(tmp_path, put, boxes):
    put("training/image_2/000001.png"), put("training/label_2/000001.txt", KITTI), put("testing/image_2/000001.png")
    put("training/calib/000001.txt", "P0: 1 0 0 0")
    data = read_dataset(tmp_path, rename={"person_sitting": "Pedestrian"}, classes=["Pedestrian"])
    (sample,) = data
    assert boxes(data) == {"000001": [("Pedestrian", 70, 20, 90, 60), ("Pedestrian", 110, 40, 130, 90)]}
    assert (sample.occlusion.tolist(), sample.regions.tolist()) == ([2, 0], [[100, 10, 150, 30]])
    assert [problem.path.parent.name for problem in data.problems] == ["testing"]
    (whole,) = read_dataset(tmp_path)
    assert (whole.boxes[0].tolist(), whole.truncation.tolist()) == ([10.5, 20, 60, 80], [0.25, 0, 0])
