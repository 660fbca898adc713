import math

import numpy as np
import pycocotools.mask
import pytest

from lmsdet.core import boxes as bx
from lmsdet.core.anchors import Level, anchor_grid, ssd_sides


def test_iou_of_tiny_boxes_agrees_with_pycocotools():
    rng = np.random.default_rng(0)
    corners, sides = rng.uniform(0, 20, (60, 2)), rng.uniform(0.5, 9, (60, 2))
    boxes, sized = np.hstack([corners, corners + sides]), np.hstack([corners, sides])
    expected = pycocotools.mask.iou(sized[:25], sized[25:], [0] * 35)
    assert np.count_nonzero(expected) > 50
    np.testing.assert_allclose(bx.pairwise_iou(boxes[:25], boxes[25:]), expected, atol=1e-9)


def test_iou_of_nothing():
    point = np.array([[5.0, 5, 5, 5]])
    assert bx.pairwise_iou(point, point).tolist() == [[0]]
    assert bx.pairwise_iou(np.empty((0, 4)), point).shape == (0, 1)


def test_giou_by_hand():
    a = np.array([0.0, 0, 2, 2])
    assert bx.giou(a, np.array([1.0, 1, 3, 3])) == pytest.approx(1 / 7 - 2 / 9)
    assert bx.giou(a, np.array([4.0, 0, 6, 2])) == pytest.approx(-4 / 12)


def test_coding_by_hand_and_back():
    anchor, box = np.array([50.0, 50, 20, 40]), np.array([34.0, 26, 74, 66])  # 4 right, 4 up, twice as wide
    offsets = bx.encode(box, anchor)
    np.testing.assert_allclose(offsets, [2, -1, 5 * math.log(2), 0])
    np.testing.assert_allclose(bx.decode(offsets, anchor), box)


def test_a_wild_offset_decodes_to_a_finite_box():
    assert np.isfinite(bx.decode(np.float32([0, 0, 1e6, 1e6]), np.float32([0, 0, 8, 8]))).all()


def test_anchors_run_by_row_then_column_then_shape():
    grid = anchor_grid([Level((2, 2), (8, 10), ((4, 4), (6, 2)))])
    assert grid[:5].tolist() == [[4, 5, 4, 4], [4, 5, 6, 2], [12, 5, 4, 4], [12, 5, 6, 2], [4, 15, 4, 4]]


def test_ssd_anchors_of_the_first_map():
    np.testing.assert_allclose(ssd_sides(30, 60, 4), [(30, 30), (42.426, 42.426), (42.426, 21.213), (21.213, 42.426)])
