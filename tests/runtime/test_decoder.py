import numpy as np
import pytest

from lmsdet.core.anchors import Level
from lmsdet.core.boxes import iou
from lmsdet.core.spec import ModelSpec
from lmsdet.runtime.decoder import Decoder, Query, Raw
from lmsdet.runtime.fitting import Fitting
from lmsdet.runtime.suppression import suppress, vote


def decoder(objective="aligned", cells=2):
    level = Level((cells, cells), (64 / cells, 64 / cells), ((8, 8),))
    decode = Decoder(ModelSpec("none", ("a", "b"), (64, 64), objective, anchors=(level,)))
    return lambda outputs, frame, score: decode(outputs, Fitting((64, 64), (64, 64)), frame, Query(score, 0.5))


def test_one_detection_by_hand():
    offsets, logits = np.zeros((4, 4), np.float32), np.full((4, 2), -9, np.float32)
    offsets[1], logits[1, 1] = (5, 0, 0, 5 * np.log(2)), np.log(3)  # the anchor at (48, 16)
    found = decoder()((Raw(offsets), Raw(logits)), (128, 32), 0.5)
    assert found.to_list() == [{"name": "b", "score": 0.75, "box": [96, 4, 112, 12]}]


@pytest.mark.parametrize("objective", ["aligned", "multibox"])
@pytest.mark.parametrize("score", [0, 0.01, 0.4, 0.93, 1])
def test_the_int8_shortcut_loses_no_candidate(objective, score):
    width = 3 if objective == "multibox" else 2
    logits = Raw(np.random.default_rng(0).integers(-128, 128, (64, width)).astype(np.int8), 0.04, 25)
    powers = np.exp((logits.values - 25.0) * 0.04)
    scores = powers[:, 1:] / powers.sum(1, keepdims=True) if width == 3 else powers / (1 + powers)
    found = decoder(objective, cells=8)((Raw(np.zeros((64, 4), np.int8)), logits), (64, 64), score)
    np.testing.assert_allclose(found.scores, np.sort(scores[scores >= score])[::-1], rtol=1e-5)
    assert len(found) or score == 1


def test_suppression_equals_the_plain_greedy_rule():
    rng = np.random.default_rng(1)
    corners = rng.uniform(0, 60, (300, 2))
    boxes = np.hstack([corners, corners + rng.uniform(10, 40, (300, 2))]).astype(np.float32)
    scores, labels, expected = rng.random(300, np.float32), rng.integers(3, size=300), []
    for i in np.argsort(-scores):
        if not any(labels[i] == labels[j] and iou(boxes[i], boxes[j]) > 0.5 for j in expected):
            expected.append(i)
    assert 50 < len(expected) < 250
    assert suppress(boxes, scores, labels, 0.5).tolist() == expected


def test_a_limit_looks_past_the_many_repeats_of_the_best_object():
    boxes = np.float32([[0, 0, 10, 10]] * 500 + [[20, 0, 30, 10], [40, 0, 50, 10]])
    scores = np.linspace(1, 0.1, 502, dtype=np.float32)
    assert suppress(boxes, scores, np.zeros(502, int), 0.5, limit=2).tolist() == [0, 500]


def test_voting_by_hand():
    """The second box votes, with a quarter of the weight. The third is of another class, and the fourth too far."""
    boxes = np.float32([[0, 0, 100, 100], [10, 0, 110, 100], [5, 5, 99, 99], [40, 0, 140, 100]])
    scores, labels, best = np.float32([0.8, 0.4, 0.7, 0.7]), np.array([0, 0, 1, 0]), np.array([0])
    np.testing.assert_allclose(vote(boxes, scores, labels, best), [[2, 0, 102, 100]])
    np.testing.assert_allclose(vote(boxes / 4, scores, labels, best), [[0, 0, 25, 25]])
