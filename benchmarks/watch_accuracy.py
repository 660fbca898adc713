"""The parts of `watch.py` that compare tracks and events with the ground truth."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import loopback as lb
import numpy as np
from mot import Sequence, read_sequence

import lmsdet
from lmsdet.core.boxes import pairwise_iou
from lmsdet.monitoring.geometry import parse_polygon, stands_in
from lmsdet.monitoring.settings import Rule
from lmsdet.runtime.tracking import Tracker

Figures = dict[str, Any]

PETS = "PETS09-S2L1"
PETS_RATE = 10  # as OpenCV's vtest.avi plays it
ZONES = {
    "road": "0.5,0.38, 0.88,0.38, 0.88,0.7, 0.5,0.58",
    "junction": "0.25,0.35, 0.5,0.35, 0.5,0.6, 0.25,0.6",
    "tripod": "0.6,0.4, 0.68,0.4, 0.68,0.7, 0.6,0.7",
}
LEAST_SCORE = 0.1  # ByteTrack's own floor


def idf1(sequence: Sequence, tracked: Iterable[tuple[np.ndarray, np.ndarray]]) -> float:
    """By `motmetrics`, at an IoU of 0.5. `tracked` has each frame's boxes and their ids."""
    import motmetrics

    frames = motmetrics.MOTAccumulator(auto_id=True)
    for sample, true_ids, (boxes, ids) in zip(sequence.data, sequence.ids, tracked, strict=True):
        scored = ~sample.difficult
        overlap = pairwise_iou(sample.boxes[scored], boxes)
        frames.update(true_ids[scored], ids, np.where(overlap >= 0.5, 1 - overlap, np.nan))
    return round(100 * float(motmetrics.metrics.create().compute(frames, metrics=["idf1"]).iloc[0, 0]), 1)


def compare_trackers(sequence: Sequence, found: list[lmsdet.Detections], score: float) -> Figures:
    """ByteTrack runs at its own thresholds, and at ours."""
    from trackers import ByteTrackTracker

    def byte_track(**thresholds: Any) -> float:
        tracker = ByteTrackTracker(frame_rate=sequence.rate, **thresholds)
        results: list[Any] = [tracker.update(each.to_supervision()) for each in found]
        return idf1(
            sequence, [(each.xyxy[each.tracker_id >= 0], each.tracker_id[each.tracker_id >= 0]) for each in results]
        )

    tracker = Tracker(score)
    ours = [
        tracker.update(each, sequence.data[number].read(), number / sequence.rate) for number, each in enumerate(found)
    ]
    return {
        "lmsdet": idf1(sequence, [(each.boxes, np.asarray(each.ids)) for each in ours]),
        "ByteTrack": byte_track(),
        "ByteTrack_at_our_threshold": byte_track(track_activation_threshold=score, high_conf_det_threshold=score),
    }


def tracks(folder: Path, mot: Path, model: str, **_: Any) -> Figures:
    """IDF1 on each sequence, beside that of the `trackers` package on the same detections."""
    detector, figures = lmsdet.Detector(model), {}
    for path in sorted(mot.glob("*/gt")):
        sequence = read_sequence(path.parent)
        found = list(detector.map(sequence.data, LEAST_SCORE, read=lmsdet.Sample.read, classes=["person"]))
        figures[path.parent.name] = compare_trackers(sequence, found, detector.score)
    return figures


def true_visits(sequence: Sequence, zone: str) -> list[tuple[int, int, int]]:
    """Each as its track, first frame and last. A stay under `confirm` is none, and a gap under `clear` ends none."""
    frames_inside: dict[int, list[int]] = {}
    for number, (sample, ids) in enumerate(zip(sequence.data, sequence.ids, strict=True)):
        for track in ids[stands_in(parse_polygon(zone), sample.boxes, sample.size)]:
            frames_inside.setdefault(int(track), []).append(number)
    visits = []
    for track, frames in frames_inside.items():
        gaps = np.flatnonzero(np.diff(frames) > Rule().clear * PETS_RATE) + 1
        visits += [(track, int(stay[0]), int(stay[-1])) for stay in np.split(frames, gaps)]
    return [(track, first, last) for track, first, last in visits if last - first >= Rule().confirm * PETS_RATE]


def visits(folder: Path, mot: Path, model: str, **_: Any) -> Figures:
    """`enter` events on PETS beside its true visits, and how long after its track was first in the zone each came."""
    sequence = read_sequence(mot / PETS)
    clip = lb.write_clip(folder / "pets.mp4", (sample.read().pixels for sample in sequence.data), PETS_RATE)
    entries = [event for event in lmsdet.watch(clip, model, zones=ZONES, folder=folder) if event["type"] == "enter"]
    figures = {}
    for name, zone in ZONES.items():
        delays = [event["time"] - event["since"] for event in entries if event["zone"] == name]
        figures[name] = {"true": len(true_visits(sequence, zone)), "enter": len(delays)}
        figures[name] |= {"later_than_half_a_second": sum(delay > 0.501 for delay in delays)}
        figures[name] |= {"worst_delay_ms": round(1000 * max(delays, default=0))}
    return figures


def empty(folder: Path, empty_clips: Path, **_: Any) -> Figures:
    """The events of `rail-intrusion` on clips of passing trains, with nobody in view."""
    return {
        clip.name: Counter(f"{event['name']} {event['type']}" for event in lmsdet.watch(clip, "rail-intrusion"))
        for clip in sorted(empty_clips.glob("*.mp4"))
    }
