"""Accuracy against inference latency, over input sizes, for `lms-fast` and YOLO26n: int8 on LiteRT, in one run."""

import json
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import cv2
import numpy as np
from matplotlib.figure import Figure
from mot import read_sequence
from peers import KITTI_AS_VOC
from yolo26 import Yolo26

import lmsdet
from lmsdet.core.threads import ahead
from lmsdet.evaluation import score_detections
from lmsdet.runtime.decoder import SCORING_FLOOR

OURS, PEER, FITTED, PRUNED = "lms-fast", "YOLO26n", "lms-fast, fitted to this camera", "lms-fast, pruned"
SIDES = {
    OURS: (192, 256, 320, 448, 576),
    PEER: (160, 192, 256, 320, 448),
    FITTED: (192, 256, 320, 448),
    PRUNED: (256, 320, 448),
}
COLOURS = {OURS: "tab:blue", PEER: "tab:orange", FITTED: "tab:green", PRUNED: "tab:purple"}
METRICS = {"map50": "mAP at IoU 0.5", "map50_95": "mAP over IoU 0.5 to 0.95"}
OWN_SIDE = 320
TIMED_IMAGES, TURNS, TIMED_SCORE = 12, 3, 0.4

Detect = Callable[[np.ndarray, float], lmsdet.Detections]
Point = dict[str, Any]


class Entry(NamedTuple):
    name: str
    side: int
    open: Callable[[int], Detect]  # given the threads


def entries_of(name: str, model: Any) -> list[Entry]:
    def open_at(side: int, threads: int) -> Detect:
        if name == PEER:
            return Yolo26(model, side, threads)
        return partial(lmsdet.Detector(model, threads, size=side), limit=300)

    return [Entry(name, side, partial(open_at, side)) for side in SIDES[name]]


def accuracy(entry: Entry, data: lmsdet.Dataset) -> dict[str, float]:
    detect = entry.open(1)
    found = [detect(sample.read().pixels, SCORING_FLOOR) for sample in data]
    return {
        key: score_detections(data, found, protocol).map
        for key, protocol in zip(METRICS, ("voc07", "coco"), strict=True)
    }


def latencies(entries: Sequence[Entry], data: lmsdet.Dataset, threads: int) -> list[float]:
    """The mean over images of each one's best turn, in ms. Taking turns spreads the machine's moods over all."""
    cv2.setNumThreads(1)
    images = [sample.read().pixels for sample in data[:: max(len(data) // TIMED_IMAGES, 1)]]
    detectors = [entry.open(threads) for entry in entries]
    seconds = np.empty((TURNS + 1, len(entries), len(images)))  # the first turn warms up
    for turn, place, number in np.ndindex(seconds.shape):
        if threads > 1:  # each input size has a pool of threads: wake this one, and let the others stop spinning
            detectors[place](images[number], TIMED_SCORE)
        start = time.perf_counter()
        detectors[place](images[number], TIMED_SCORE)
        seconds[turn, place, number] = time.perf_counter() - start
    return (1000 * seconds[1:].min(0).mean(1)).tolist()


def speed_at_equal_accuracy(ours: Point, peer: Sequence[Point], metric: str, time_key: str) -> float | None:
    """The peer's latency where its curve first reaches our accuracy, over ours. None if that is outside its curve."""
    scores = np.maximum.accumulate([point[metric] for point in peer])
    if not scores[0] <= ours[metric] <= scores[-1]:
        return None
    return float(np.exp(np.interp(ours[metric], scores, np.log([point[time_key] for point in peer]))) / ours[time_key])


def measure(entries: Sequence[Entry], data: lmsdet.Dataset) -> list[Point]:
    scores = list(ahead(partial(accuracy, data=data), entries, 2))
    one, two = (latencies(entries, data, threads) for threads in (1, 2))
    rows = zip(entries, scores, one, two, strict=True)
    return [
        {"model": e.name, "side": e.side, **score, "ms_1": first, "ms_2": second} for e, score, first, second in rows
    ]


def ratios(points: Sequence[Point]) -> dict[str, float | None]:
    peer = [point for point in points if point["model"] == PEER]
    own = [point for point in points if point["model"] != PEER and point["side"] == OWN_SIDE]
    return {
        f"{point['model']}, {metric}, {time_key}": speed_at_equal_accuracy(point, peer, metric, time_key)
        for point in own for metric in METRICS for time_key in ("ms_1", "ms_2")
    }  # fmt: skip


def plot(results: dict[str, list[Point]], path: Path) -> None:
    figure = Figure((3.7 * len(results), 6), layout="constrained")
    grid = figure.subplots(len(METRICS), len(results), squeeze=False, sharex="col")
    for column, (title, points) in zip(grid.T, results.items(), strict=True):
        for axes, (metric, label) in zip(column, METRICS.items(), strict=True):
            for name in dict.fromkeys(point["model"] for point in points):
                own = [point for point in points if point["model"] == name]
                scores = [100 * point[metric] for point in own]
                axes.plot([point["ms_1"] for point in own], scores, "o-", color=COLOURS[name], label=name, markersize=4)
                axes.plot([point["ms_2"] for point in own], scores, ":", color=COLOURS[name])
            axes.set(ylabel=label, xlim=0)
            axes.grid(alpha=0.3)
        column[0].set_title(title)
        column[-1].set_xlabel("ms on one thread (dotted: two)")
        column[0].legend(fontsize=8, loc="best")
    figure.savefig(path, dpi=100)


PATH = click.Path(exists=True, path_type=Path)


@click.command(help=__doc__)
@click.argument("yolo", type=PATH)
@click.option("--voc", type=PATH, help="VOC2007's test set.")
@click.option("--every", default=1, help="Take one of its images in so many.")
@click.option("--kitti", type=PATH, help="KITTI's frames with a test split, for cars and people.")
@click.option("--pets", type=PATH, help="MOT15's PETS09-S2L1.")
@click.option("--fitted", type=PATH, help="An int8 file that was fitted to the first two thirds of PETS.")
@click.option("--pruned", type=PATH, help="An int8 file of lms-fast after pruning, for the VOC plot.")
@click.option("--out", default="runs/curves", type=Path, help="For curves.json and curves.png.")
def main(
    yolo: Path, voc: Path | None, every: int, kitti: Path | None, pets: Path | None, fitted: Path | None,
    pruned: Path | None, out: Path,
) -> None:  # fmt: skip
    both = entries_of(OURS, OURS) + entries_of(PEER, yolo)
    results = {}
    if voc:
        more = entries_of(PRUNED, pruned) if pruned else []
        results["VOC2007 test"] = measure(both + more, lmsdet.read_dataset(voc)["test"][::every])
    if kitti:
        results["KITTI"] = measure(both, lmsdet.read_dataset(kitti, rename=KITTI_AS_VOC)["test"])
    if pets:
        more = entries_of(FITTED, fitted) if fitted else []
        _, unseen = read_sequence(pets).parts()
        results["PETS"] = measure(both + more, unseen)
    summary = {title: ratios(points) for title, points in results.items()}
    out.mkdir(parents=True, exist_ok=True)
    (out / "curves.json").write_text(json.dumps({"speed_over_the_peer": summary, "points": results}, indent=1))
    plot(results, out / "curves.png")
    click.echo(json.dumps(summary, indent=1))


if __name__ == "__main__":
    main()
