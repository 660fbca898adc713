import xml.etree.ElementTree as ET

import numpy as np
import pytest

from lmsdet import Detections, read_dataset
from lmsdet.data.saving import LabelSaver

CLASSES = ("cat", "R&D <dog>")
FOUND = Detections(np.float32([[10, 20, 60, 80], [0, 0, 200, 100]]), np.float32([0.9, 0.8]), np.array([1, 0]), CLASSES)


def save_labels(image, found, format):
    return LabelSaver(format).save(image, found)


@pytest.mark.parametrize("format", ["voc", "yolo"])
def test_saved_labels_read_back(tmp_path, put, boxes, format):
    save_labels(put("a.jpg"), FOUND, format)
    save_labels(put("none.jpg"), FOUND[:0], format)
    expected = {"a": [("R&D <dog>", 10, 20, 60, 80), ("cat", 0, 0, 200, 100)], "none": []}
    assert boxes(read_dataset(tmp_path)) == expected


def test_voc_corners_are_whole_and_count_from_one(tmp_path, put):
    root = ET.parse(save_labels(put("a.jpg"), FOUND, "voc")).getroot()
    assert root.findtext("filename") == "a.jpg"
    assert [corner.text for corner in root.find("object/bndbox")] == ["11", "21", "60", "80"]


@pytest.mark.parametrize("label", ["images/a.xml", "images/a.txt", "labels/a.txt", "Annotations/a.xml"])
@pytest.mark.parametrize("format", ["voc", "yolo"])
def test_a_labelled_image_is_left_alone(tmp_path, put, label, format):
    image, mine = put("images/a.jpg"), put(label, "mine")
    assert save_labels(image, FOUND, format) is None
    assert (mine.read_text(), set(tmp_path.rglob("*.*"))) == ("mine", {image, mine})


def test_yolo_numbers_follow_the_classes_file_that_is_there(put):
    names = put("classes.txt", "bird\r\nCat")
    rows = save_labels(put("a.jpg"), FOUND, "yolo").read_text().splitlines()
    assert rows == ["2 0.175000 0.500000 0.250000 0.600000", "1 0.500000 0.500000 1.000000 1.000000"]
    assert names.read_text().splitlines() == ["bird", "Cat", "R&D <dog>"]


@pytest.mark.parametrize(("index", "content"), [
    ("data.yaml", "train: images/train\nnames: [bird, Cat]"), ("images/train/obj.names", "bird\nCat"),
])  # fmt: skip
def test_yolo_numbers_follow_the_dataset_that_the_image_is_in(tmp_path, put, boxes, index, content):
    put(index, content)
    (tmp_path / "labels/train").mkdir(parents=True)
    saver = LabelSaver("yolo")
    assert saver.save(put("images/train/a.jpg"), FOUND) == tmp_path / "labels/train/a.txt"
    assert boxes(read_dataset(tmp_path)) == {"a": [("Cat", 0, 0, 200, 100)]}
    assert saver.left_out == {"R&D <dog>"} and (tmp_path / index).read_text() == content
