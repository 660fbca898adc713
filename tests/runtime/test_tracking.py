import numpy as np

from lmsdet import Detections
from lmsdet.runtime.tracking import Tracker


def ids_over_time(frames, rate=10):
    """A frame is rows of (left edge, confidence, label), each a box of 20 x 50."""
    tracker = Tracker(0.5)
    result = []
    for number, rows in enumerate(frames):
        left, scores, labels = np.float32(rows).reshape(-1, 3).T
        boxes = np.column_stack([left, 0 * left, left + 20, 0 * left + 50])
        result.append(
            tracker.update(Detections(boxes, scores, labels.astype(int), ("a", "b")), number / rate).ids.tolist()
        )
    return result


def test_a_weak_detection_continues_a_track_and_starts_none():
    assert ids_over_time([[(0, 0.3, 0)], [(0, 0.6, 0)], [(2, 0.3, 0)], [(4, 0.2, 0)]]) == [[], [1], [1], []]


def test_two_who_pass_each_other_keep_their_ids_though_one_is_hidden():
    frames = [[(5 * n, 0.9, 0), (200 - 5 * n, 0.8, 0)][: 1 if 17 < n < 23 else 2] for n in range(40)]
    assert {tuple(ids) for ids in ids_over_time(frames)} == {(1, 2), (1,)}


def test_a_track_keeps_its_class_and_is_forgotten_after_two_seconds():
    there = [[(0, 0.9, 0)]] * 5
    assert ids_over_time([*there, [(0, 0.9, 1)]])[-1] == [2]
    assert [ids_over_time(there + [[]] * gap + there)[-1] for gap in (15, 25)] == [[1], [2]]
