import json

import numpy as np
import pytest
from PIL import Image

import lmsdet

PIXELS = np.arange(20 * 40 * 3, dtype=np.uint8).reshape(20, 40, 3)
BOXES = np.float32([[10, 5, 30, 10], [0.5, 1.5, 3.2, 4], [0, 0, 40, 20]])
FOUND = lmsdet.Detections(BOXES, np.float32([0.75, 0.5, 0.25]), np.array([0, 1, 1]), ("cat", "dog"), PIXELS)


def test_other_forms_by_hand():
    assert FOUND.xywh[0].tolist() == [10, 5, 20, 5]
    assert FOUND.normalised[0].tolist() == [0.25, 0.25, 0.75, 0.5]
    assert list(FOUND.counts().items()) == [("dog", 2), ("cat", 1)]
    np.testing.assert_array_equal(FOUND.crops()[1], PIXELS[1:4, 0:4])
    assert FOUND[:0].xywh.shape == FOUND[:0].normalised.shape == (0, 4) and FOUND[:0].crops() == []


def test_save_never_draws_over_the_image_that_was_searched(tmp_path):
    FOUND.save(tmp_path / "a.json")
    FOUND.save(tmp_path / "a.png")
    assert json.loads((tmp_path / "a.json").read_text())[0] == {"name": "cat", "score": 0.75, "box": [10, 5, 30, 10]}
    assert Image.open(tmp_path / "a.png").tobytes() == FOUND.plot().tobytes() != PIXELS.tobytes()
    with pytest.raises(lmsdet.LmsdetError, match="is an input too"):
        FOUND.save(tmp_path / "a.png", tmp_path / "a.png")


def test_supervision_takes_them():
    supervision = pytest.importorskip("supervision")
    theirs = FOUND.to_supervision()
    assert theirs[theirs.confidence > 0.6].box_area.tolist() == [100]
    assert theirs["class_name"].tolist() == ["cat", "dog", "dog"]
    assert (supervision.LabelAnnotator().annotate(PIXELS.copy(), theirs) != PIXELS).any()
