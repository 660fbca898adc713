import math
from dataclasses import replace

import numpy as np
import pytest

from lmsdet.core.anchors import Level, anchor_grid
from lmsdet.core.boxes import from_centres, pairwise_iou
from lmsdet.core.spec import ModelSpec
from lmsdet.data.augment import IGNORED, ignoring
from lmsdet.training.encoder import match_by_alignment, match_by_overlap
from lmsdet.training.losses import PADDING, detection_loss

ROW = Level((6, 1), (10, 10), ((10, 10),))  # six anchors side by side: (0, 0, 10, 10), (10, 0, 20, 10) ...
ANCHORS = np.float32([(5 + 10 * i, 5, 10, 10) for i in range(6)])
BLANK = (0, 0, 0, 0, PADDING)


def loss(objective, rows, logits):
    spec = ModelSpec("none", ("a",), (60, 32), objective, anchors=(ROW,))
    outputs = {"offsets": np.zeros((1, 6, 4), np.float32), "logits": np.float32(logits).reshape(1, 6, -1)}
    return float(detection_loss(spec, np.float32([rows]), outputs))


def softplus(x):
    return math.log(1 + math.exp(x))


def test_multibox_by_hand():
    # The box is anchor 0 moved 2 px right: offset 2, so smooth L1 is 1.5. Its three hardest negatives count.
    logits = [(0, 1), (0, -3), (0, 2), (0, 0), (0, -1), (0, -2)]
    expected = softplus(-1) + softplus(2) + softplus(0) + softplus(-1) + 1.5
    assert loss("multibox", [(2, 0, 12, 10, 0), BLANK], logits) == pytest.approx(expected, rel=1e-5)


def test_aligned_by_hand():
    # The box holds the centres of anchors 0 and 1, which overlap it by 10/16 and 6/20. Every score is a half.
    first, second = 10 / 16, 6 / 20
    targets = [first, first * (second / first) ** 3, 0, 0, 0, 0]  # at equal scores, as the cubes of their IoUs
    focal = sum(math.log(2) * (target - 0.5) ** 2 for target in targets)
    location = 5 * (targets[0] * (1 - first) + targets[1] * (1 - second))  # no empty hull, so GIoU is IoU
    assert sum(targets) < 1  # so the sum is divided by 1
    assert loss("aligned", [(0, 0, 16, 10, 0), BLANK], [0] * 6) == pytest.approx(focal + location, rel=1e-5)


def test_aligned_by_hand_where_a_cell_has_several_anchors():
    # Two cells with two equal anchors each. The box overlaps one pair by 10/16 and the other by 6/20.
    spec = ModelSpec("none", ("a",), (32, 32), "aligned", anchors=(Level((2, 1), (10, 10), ((10, 10),) * 2),))
    outputs = {"offsets": np.zeros((1, 4, 4), np.float32), "logits": np.zeros((1, 4, 1), np.float32)}
    overlaps = np.array([10 / 16, 10 / 16, 6 / 20, 6 / 20])
    targets = overlaps**3 / (10 / 16) ** 2
    total = sum(math.log(2) * (targets - 0.5) ** 2 + 5 * targets * (1 - overlaps))
    found = detection_loss(spec, np.float32([[(0, 0, 16, 10, 0)]]), outputs)
    assert float(found) == pytest.approx(total / sum(targets), rel=1e-5)


def test_an_image_with_no_box_teaches_background():
    assert loss("multibox", [BLANK], [(0, 0)] * 6) == pytest.approx(3 * math.log(2))
    assert loss("aligned", [BLANK], [0] * 6) == pytest.approx(6 * math.log(2) / 4)


def test_an_ignored_region_teaches_nothing():
    region = [(0, 0, 40, 10, IGNORED)]
    assert loss("multibox", region, [(0, 9)] * 4 + [(0, 0)] * 2) == pytest.approx(2 * math.log(2))
    assert loss("aligned", region, [9] * 4 + [0] * 2) == pytest.approx(2 * math.log(2) / 4)


def owners(matches):
    return np.where(np.asarray(matches.targets) > 0, matches.labels, -1)[0].tolist()


def test_two_boxes_that_share_their_best_anchor_each_get_one():
    boxes, labels = np.float32([[(0, 0, 16, 10), (0, 0, 17, 10)]]), np.int32([[0, 1]])
    predicted = np.float32([[(10 * i, 0, 10 * i + 10, 10) for i in range(6)]])
    scores = np.full((1, 6, 2), 0.5, np.float32)
    assert owners(match_by_overlap(boxes, labels, ANCHORS)) == [0, 1, -1, -1, -1, -1]
    assert owners(match_by_alignment(boxes, labels, ANCHORS, predicted, scores, 12.5)) == [0, 1, -1, -1, -1, -1]


def test_a_box_takes_its_thirteen_fittest_anchors():
    # All thirty predict the box itself. Their scores rise along the row, so a target is the root of a score's share.
    anchors, box = np.float32([(5 + 10 * i, 5, 10, 10) for i in range(30)]), np.float32([[(0, 0, 300, 10)]])
    scores = np.linspace(0.03, 0.9, 30, dtype=np.float32)
    matches = match_by_alignment(box, np.int32([[0]]), anchors, box.repeat(30, 1), scores.reshape(1, 30, 1), 12.5)
    np.testing.assert_allclose(matches.targets[0], [*[0] * 17, *np.sqrt(scores[17:] / 0.9)], rtol=1e-5)


def test_a_speck_between_anchors_still_gets_the_nearest():
    anchors = ANCHORS * np.float32([1, 1, 0.4, 0.4])
    assert owners(match_by_overlap(np.float32([[(28, 4, 29, 6)]]), np.int32([[0]]), anchors)) == [-1, -1, 0, -1, -1, -1]


def test_a_region_of_one_class_still_teaches_the_others():
    spec = ModelSpec("none", ("a", "b"), (60, 32), "aligned", anchors=(ROW,))
    targets, offsets = np.float32([[(0, 0, 60, 10, ignoring(1))]]), np.zeros((1, 6, 4), np.float32)
    aligned = detection_loss(spec, targets, {"offsets": offsets, "logits": np.float32([[(0, 9)] * 6])})
    assert float(aligned) == pytest.approx(6 * math.log(2) / 4)
    # Background and b share two thirds of the softmax, and the three hardest anchors count.
    multibox = detection_loss(
        replace(spec, objective="multibox"), targets, {"offsets": offsets, "logits": np.zeros((1, 6, 3), np.float32)}
    )
    assert float(multibox) == pytest.approx(-3 * math.log(2 / 3))


def test_a_crowded_batch_is_matched_as_a_plain_loop_does():
    """More boxes than are matched at once, unevenly spread among the images."""
    rng = np.random.default_rng(0)
    anchors = anchor_grid([Level((20, 20), (8, 8), ((16, 16), (24, 12)))])
    corners = from_centres(anchors[:, :2], anchors[:, 2:])
    boxes = from_centres(rng.uniform(10, 150, (3, 90, 2)), rng.uniform(12, 26, (3, 90, 2))).astype(np.float32)
    labels = np.where(np.arange(90) < np.array([[90], [0], [7]]), np.arange(90), PADDING).astype(np.int32)
    matches = match_by_overlap(boxes, labels, anchors)
    found = np.where(np.asarray(matches.targets) > 0, matches.labels, -1)
    assert (found[1] == -1).all()
    for image, count in ((0, 90), (2, 7)):
        overlap = pairwise_iou(boxes[image, :count], corners)
        expected = np.where(overlap.max(0) >= 0.5, overlap.argmax(0), -1)
        assert set(found[image]) == {-1, *range(count)}  # each box has an anchor
        differing = found[image] != expected
        assert (expected >= 0).sum() > count and differing.sum() <= count // 3
        assert np.bincount(found[image][differing]).max(initial=0) <= 1  # only a box's own anchor breaks the rule
