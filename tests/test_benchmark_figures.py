import json
from pathlib import Path

import numpy as np
import pytest
from claims import change_in_share, difference, verdict
from curves import speed_at_equal_accuracy
from publish import training_spent
from uses import recall_of_tall, wilson

import lmsdet

CLASSES = ("person",)
TALL, SHORT, NOBODY = (0, 0, 10, 30), (40, 0, 50, 15), (70, 0, 80, 30)


def images(count, *boxes):
    sample = lmsdet.Sample(Path(), (99, 99), np.float32(boxes), np.zeros(len(boxes), int), np.zeros(len(boxes), bool))
    return lmsdet.Dataset(CLASSES, {"test": [sample] * count})


def found(*rows):
    boxes, scores = np.float32([box for box, _ in rows]).reshape(-1, 4), np.float32([score for _, score in rows])
    return lmsdet.Detections(boxes, scores, np.zeros(len(rows), int), CLASSES)


def test_the_interval_of_a_difference_is_paired():
    data, half, every = images(40, TALL), [found((TALL, 0.9)), found()] * 20, [found((TALL, 0.9))] * 40
    assert difference(data, half, half) == (0, 0, 0)  # though each alone has a wide interval
    gap, low, high = difference(data, every, half)
    assert gap == pytest.approx(100 * 5 / 11)  # half the recall reaches 6 of the 11 points
    assert 0 < low < gap < high


def test_a_change_in_share_has_the_interval_of_the_images_that_changed():
    before = np.arange(400) < 300
    gap, low, high = change_in_share(before & (np.arange(400) >= 40), before)
    assert gap == pytest.approx(-10)
    assert (low, high) == pytest.approx((-12.9, -7.1), abs=0.6)  # 1.96 x the root of 0.1 x 0.9 / 400


def test_no_change_in_a_few_images_is_not_certain():
    same = np.ones(50, bool)
    assert change_in_share(same, same) == pytest.approx((0, -5.3, 5.3), abs=1.5)  # Bonett and Price: 1.96 x root 2 / 52


def test_verdicts():
    assert [verdict(*interval, 2.6) for interval in [(0.1, 1), (-1, 2), (-1, 3)]] == ["held", "failed", "inconclusive"]


def test_recall_stops_at_the_second_false_alarm_in_20_frames_and_ignores_short_people():
    results = [found((SHORT, 0.95), (TALL, 0.9)), found((NOBODY, 0.8), (TALL, 0.7)), found((NOBODY, 0.6), (TALL, 0.5))]
    figures = recall_of_tall(images(20, TALL, SHORT), results + [found()] * 17)
    assert figures == pytest.approx({"recall_of_tall": 2 / 20, "at_score": 0.7})


def test_wilson_s_interval_is_the_published_one():
    assert wilson(81 / 263, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)  # Newcombe 1998, table II


def test_speed_at_equal_accuracy_reads_the_peer_s_curve_on_a_log_scale():
    peer = [{"ap": 0.5, "ms": 2}, {"ap": 0.7, "ms": 8}, {"ap": 0.6, "ms": 16}]
    ratios = [speed_at_equal_accuracy({"ap": ap, "ms": 2}, peer, "ap", "ms") for ap in (0.4, 0.6, 0.8)]
    assert ratios == [None, pytest.approx(2), None]


def test_a_card_counts_each_stage_up_to_its_best_epoch_and_what_came_before(tmp_path):
    for stage, scores in {"first": (0.2, 0.3, 0.1), ".": (0.4,)}.items():
        epochs = [{"pictures": 100 * n, "minutes": 30 * n, "val_map50_95": ap} for n, ap in enumerate(scores, 1)]
        (tmp_path / stage).mkdir(exist_ok=True)
        (tmp_path / stage / "history.json").write_text(json.dumps(epochs))
    assert training_spent(tmp_path, {}) == {"pictures_seen": 300, "hours": 1.5}
    assert training_spent(tmp_path, {"pictures_seen": 1000, "hours": 2}) == {"pictures_seen": 1300, "hours": 3.5}
