"""A class that one of several joined datasets does not label is unknown there."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from lmsdet import Dataset, Detections, Sample
from lmsdet.core.class_names import match_names
from lmsdet.data.augment import ignoring, view_through
from lmsdet.evaluation import score_detections

BOX = np.float32([[10, 10, 50, 50]])


def dataset(*classes):
    """One image, with a box of the first class."""
    count = min(len(classes), 1)
    sample = Sample(Path("a.jpg"), (100, 80), BOX[:count], np.zeros(count, int), np.zeros(count, bool))
    return Dataset(classes, {"val": [sample]})


def unknown(data):
    return [[data.classes[label] for label in sample.unknown] for sample in data]


def test_joining_picking_and_merging():
    joined = dataset("car", "person") + dataset("van") + dataset("person")
    assert unknown(joined) == [["van"], ["car", "person"], ["car", "van"]]
    assert unknown(joined.pick(["van", "person"])) == [["van"], ["person"], ["van"]]
    assert unknown(joined.rename({"van": "car"})) == [[], ["person"], ["car"]]


def test_a_dataset_with_no_class_is_background_for_all():
    assert unknown(dataset() + dataset("car") + dataset() + dataset("van")) == [[], ["van"], [], ["car"]]


def test_a_detection_of_an_unknown_class_is_no_false_positive():
    def found(label, score):
        return Detections(BOX, np.float32([score]), np.array([label]), ("car", "person"))

    detections = [found(0, 0.6), found(0, 0.9)]
    for protocol in ("voc07", "coco"):
        assert score_detections(dataset("car") + dataset("person"), detections, protocol).classes["car"].ap > 0.999
    assert score_detections(dataset("car") + dataset("person", "car"), detections).classes["car"].ap == pytest.approx(
        0.5
    )


def test_a_view_ignores_an_unknown_class_over_the_photo_alone(shapes):
    sample = replace(next(iter(shapes)), unknown=(1,))
    view = view_through(sample, np.array([0.0, 0, 256, 192]), (64, 48))
    assert view.labels[-1] == ignoring(1) and view.boxes[-1].tolist() == [0, 0, 32, 24]


def test_a_name_as_it_is_spelt_wins_over_a_near_twin_and_that_over_a_synonym():
    classes = ["sofa", "Couch", "airplane", "cell phone", "potted plant"]
    wanted = ["sofa", "couch", "Aeroplane", "phone", "pottedplant", "chair"]
    assert match_names(wanted, classes) == {"sofa": 0, "couch": 1, "Aeroplane": 2, "phone": 3, "pottedplant": 4}
