"""Scores detectors at the zoo's two jobs: people on a railway, and a phone in a driver's hand. Prints JSON."""

import json
import time
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import Any

import click
import numpy as np
import peers

import lmsdet
from lmsdet.evaluation import score_detections
from lmsdet.evaluation.protocols.evaluation import Evaluation
from lmsdet.evaluation.protocols.matches import SWEEP
from lmsdet.evaluation.protocols.voc import match
from lmsdet.runtime.decoder import SCORING_FLOOR

TALL = 20  # pixels
FRAMES_A_FALSE_ALARM = 20
TIMED_FRAMES = 100
PHONES = {"Cellphone_calling": "phone", "Cellphone_texting": "phone"}
# Test images that are another crop of a training image, or another shot of its scene. Their names and bytes differ,
# so `drop_leaks` misses them; matching SIFT points found them.
SEEN_DRIVERS = (
    "128681753_jpg", "227_jpg", "-60k_jpg", "-86k_jpg", "-bvvfg-_jpg", "calling121_jpg", "calling1232_jpg",
    "Capture8386_PNG",
)  # fmt: skip


@click.group(help=__doc__)
def main() -> None:
    pass


def read_railway(data: str) -> lmsdet.Dataset:
    """The dataset's own test split has few people, so its val split joins it. Its train split is for tuning."""
    whole = lmsdet.read_dataset(data, classes=["person"])
    return lmsdet.Dataset(whole.classes, {"test": [*whole["val"], *whole["test"]]})


def recall_of_tall(data: lmsdet.Dataset, found: Sequence[lmsdet.Detections]) -> dict[str, float]:
    """The share of people over `TALL` that are found, at the lowest score that keeps to the false alarms allowed."""
    samples = [replace(sample, difficult=sample.boxes[:, 3] - sample.boxes[:, 1] <= TALL) for sample in data]
    evaluation = Evaluation(lmsdet.Dataset(data.classes, {"all": samples}), found)
    matches = match(evaluation)
    allowed = np.cumsum((matches.boxes < 0) & ~matches.ignored) <= len(data) / FRAMES_A_FALSE_ALARM
    recall = (matches.boxes[allowed] >= 0).sum() / (~evaluation.difficult).sum()
    return {"recall_of_tall": float(recall), "at_score": float(evaluation.scores[allowed].min(initial=1))}


@main.command()
@click.argument("data")
@click.option("--model", "models", multiple=True, default=["rail-intrusion"])
@click.option("--stock", type=click.Path(exists=True), nargs=2, help="The stock TFLite detector's model and label map.")
def railway(data: str, models: Sequence[str], stock: tuple[str, str] | None) -> None:
    """On the val and test images of DATA, with two threads."""
    tested = read_railway(data)
    detectors = {name: peers.ours(2, name) for name in models}
    detectors |= {"stock": peers.stock(2, *stock)} if stock else {}
    for name, detect in detectors.items():
        frames = (sample.read().pixels for sample in tested)
        found = [peers.as_detections(detect(frame, SCORING_FLOOR), tested.classes) for frame in frames]
        report, frame, start = score_detections(tested, found), next(iter(tested)).read().pixels, time.perf_counter()
        for _ in range(TIMED_FRAMES):
            detect(frame, peers.SCORE)
        figures = {"fps": TIMED_FRAMES / (time.perf_counter() - start), "ap": report.map, "interval": report.interval}
        click.echo(json.dumps({"model": name, "pictures": len(tested), **figures, **recall_of_tall(tested, found)}))


def read_drivers(data: str) -> lmsdet.Dataset:
    whole = lmsdet.read_dataset(data, rename=PHONES, classes=["phone"], drop_leaks=True)
    unseen = [sample for sample in whole["test"] if sample.path.name.partition(".rf.")[0] not in SEEN_DRIVERS]
    return lmsdet.Dataset(whole.classes, {**whole.splits, "test": unseen})


def wilson(share: float, count: int) -> tuple[float, float]:
    """The 95% interval of a share of `count` trials."""
    weight = NormalDist().inv_cdf(0.975) ** 2 / count
    reach = (weight * (share * (1 - share) + weight / 4)) ** 0.5
    return (share + weight / 2 - reach) / (1 + weight), (share + weight / 2 + reach) / (1 + weight)


def detections(model: Any, data: lmsdet.Dataset, read: Any = lmsdet.Sample.read) -> list[lmsdet.Detections]:
    """Of each image, down to the confidence that mAP counts."""
    return list(lmsdet.Detector(model).map(data, SCORING_FLOOR, read=read))


def right_at(model: Any, data: lmsdet.Dataset, read: Any = lmsdet.Sample.read) -> dict[float, np.ndarray]:
    """At each threshold, whether each image is right as to phone or none."""
    results = detections(model, data, read)
    best = np.array([found.scores[found.names == "phone"].max(initial=0) for found in results])
    truth = np.array([len(sample.boxes) > 0 for sample in data])
    return {score: (best >= score) == truth for score in SWEEP}


def phone_or_none(model: Any, data: lmsdet.Dataset) -> dict[str, Any]:
    """The share of the test images that are right, at the threshold that is best on the val images."""
    on_val, on_test = ({s: r.mean() for s, r in right_at(model, data[part]).items()} for part in ("val", "test"))
    score = max(SWEEP, key=on_val.__getitem__)
    interval = wilson(on_test[score], len(data["test"]))
    return {"score": score, "right": on_test[score], "interval": interval, "on_val": on_val[score], "sweep": on_test}


@main.command()
@click.argument("data")
@click.option("--model", default="driver-phone")
def drivers(data: str, model: str) -> None:
    """The share of DATA's unseen test images that are right as to phone or none, at each threshold."""
    dataset = read_drivers(data)
    click.echo(json.dumps({"pictures": len(dataset["test"]), **phone_or_none(model, dataset)}))


if __name__ == "__main__":
    main()
