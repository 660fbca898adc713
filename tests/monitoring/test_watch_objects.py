"""Each object's events, the filters, the motion gate and clips, on drawn scenes at 10 frames a second."""

import os
import time
from dataclasses import replace

import av
import numpy as np
import pytest

import lmsdet

RIGHT = ".5,0, 1,0, 1,1, .5,1"
POST = (130, 20, 140, 50)


def walker(n, top=70):
    """From the left edge, 4 pixels a frame. Its feet reach the right half in frame 19."""
    return (4 * n, top, 4 * n + 10, top + 30)


@pytest.fixture
def watch(lb, tmp_path):
    """`boxes(n)` are the people in frame n."""

    def watch(boxes, frames, model=lb.by_colour, still=False, **settings):
        scenes = (lb.scene(0 if still else n, *((lb.RED, box) for box in boxes(n))) for n in range(frames))
        return list(lmsdet.watch(lb.write_clip(tmp_path / "clip.mp4", scenes), model, **settings))

    return watch


@pytest.fixture
def scoring(lb):
    """The stand-in, whose nth search has the confidence `scores[n]`, or else the last."""

    def scoring(*scores):
        def detect(pixels):
            found = lb.by_colour(pixels)
            detect.calls += 1
            return replace(found, scores=np.full(len(found), scores[min(detect.calls, len(scores)) - 1], np.float32))

        detect.classes, detect.calls = lb.CLASSES, 0
        return detect

    return scoring


def brief(events, *keys):
    return [tuple(event.get(key) for key in ("type", *keys)) for event in events]


def test_a_thing_that_never_moves_hides_nobody_and_is_never_dropped(watch, tmp_path):
    events = watch(lambda n: [POST, walker(n)][: 1 + (n < 30)], 80, zones=RIGHT, crop=False, folder=tmp_path)
    assert brief(events, "time", "track", "count", "reason") == [
        ("start", 0.3, None, 1, None), ("enter", 0.3, 2, 1, None), ("enter", 2.2, 1, 2, None),
        ("leave", 4.5, 1, 1, "lost"), ("leave", 7.9, 2, 0, "end_of_file"), ("end", 7.9, None, None, "end_of_file"),
    ]  # fmt: skip
    assert events[3]["duration"] == 1.0
    assert events[0]["snapshot"] == events[1]["snapshot"] != events[2]["snapshot"]


def test_loitering_and_walking_out(watch):
    events = watch(lambda n: [walker(n)], 36, zones="0,0, .5,0, .5,1, 0,1", crop=False, loiter=1)
    assert brief(events, "time", "reason")[2:] == [("loiter", 1.0, None), ("leave", 3.4, "left"), ("end", 3.4, "clear")]


@pytest.mark.parametrize("line", [".5,.5, .5,1", ".5,1, .5,.5"])
def test_a_line_counts_each_way_and_only_between_its_ends(watch, line):
    def boxes(n):
        return [walker(30 - abs(30 - n)), walker(min(n, 30), top=0)]

    crossings = [event for event in watch(boxes, 60, lines={"gate": line}, crop=False) if event["type"] == "cross"]
    assert brief(crossings, "line", "direction", "total") == [
        ("cross", "gate", "right", 1),
        ("cross", "gate", "left", 1),
    ]
    assert crossings[0]["track"] == crossings[1]["track"]


def test_standing_on_a_line_is_no_crossing(watch):
    events = watch(lambda n: [(74 + n % 2 * 2, 70, 84 + n % 2 * 2, 100)], 20, lines=".5,0, .5,1", crop=False)
    assert "cross" not in [event["type"] for event in events]


@pytest.mark.parametrize(("settings", "alarms"), [
    ({}, True), ({"masks": [".8,.3, .9,.3, .9,.5, .8,.5"]}, False), ({"masks": "0,0, .5,0, .5,1"}, True),
    ({"min_size": 0.3}, False), ({"max_size": 0.2}, False), ({"min_size": 0.2, "max_size": 0.3}, True),
    ({"score": {"Person": 0.95}}, False), ({"score": {"train": 0.95}}, True),
    ({"score": 0.95, "zones": {"a": {"points": RIGHT, "score": 0.8}}}, True),
])  # fmt: skip
def test_masks_sizes_and_scores(watch, settings, alarms):
    assert bool(watch(lambda n: [POST], 8, **settings)) == alarms


def test_one_lucky_score_is_no_alarm_and_weak_ones_hold_a_real_one(watch, scoring):
    assert watch(lambda n: [POST], 30, scoring(0.9, 0.9, 0.3), score=0.5) == []
    assert watch(lambda n: [POST], 30, scoring(0.9, 0.9, 0.9, 0.3), score=0.5)[-1]["reason"] == "end_of_file"
    assert watch(lambda n: [POST], 30, scoring(0.9, 0.9, 0.9, 0.9, 0.2), score=0.5)[-1]["reason"] == "clear"


def test_someone_who_outruns_their_own_width_between_frames_still_alarms(watch):
    assert brief(watch(lambda n: [walker(n)], 36, fps=1), "track")[:2] == [("start", None), ("enter", 1)]


def test_a_still_scene_is_searched_once_a_second_and_gives_the_same_events(watch, scoring):
    detectors = scoring(0.9), scoring(0.9)
    gated, plain = (
        watch(lambda n: [POST][: 53 <= n < 73], 150, detector, still=True, motion=motion)
        for detector, motion in zip(detectors, (True, False), strict=True)
    )
    assert brief(gated, "time") == brief(plain, "time") != []
    assert detectors[1].calls == 150 and 15 < detectors[0].calls < 70


def test_a_clip_starts_before_its_alarm_and_ends_with_it(watch, tmp_path):
    start = watch(lambda n: [POST][: 60 <= n < 70], 120, folder=tmp_path, clip_before=2)[0]
    with av.open(start["clip"]) as clip:
        frames = list(clip.decode(video=0))
    red = [frame.time for frame in frames if frame.to_ndarray(format="rgb24")[45, 135, 0] > 200]
    assert red[0] == pytest.approx(1.7, abs=0.3) and frames[-1].time == pytest.approx(2 + 0.7 + 1.5, abs=0.4)


def test_files_past_their_age_are_deleted_and_no_others(watch, tmp_path):
    for folder, suffix in (("snapshots", "jpg"), ("clips", "mp4")):
        (tmp_path / folder).mkdir()
        for name, days in ((f"20200101T000000Z-{0:016x}", 3), (f"20200101T000000Z-{1:016x}", 1), ("holiday", 9)):
            (path := tmp_path / folder / f"{name}.{suffix}").touch()
            os.utime(path, (time.time() - days * 86400,) * 2)
    watch(lambda n: [], 2, folder=tmp_path, keep_days=2)
    assert sorted(path.stem[-1] for path in tmp_path.glob("*/*")) == ["1", "1", "y", "y"]
