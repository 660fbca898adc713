"""`evaluate`: run a model on labelled pictures, and score it."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any

from tqdm import tqdm

from lmsdet.api.detector import Detector
from lmsdet.core.errors import ImageError
from lmsdet.core.sizes import SizeLike
from lmsdet.data import Dataset, Problem, Sample
from lmsdet.data.reading import DatasetLike, as_dataset
from lmsdet.evaluation.conditions import CONDITIONS, read_under
from lmsdet.evaluation.report import Report, check_settings, score_detections
from lmsdet.evaluation.trial import class_table, scoring_limit
from lmsdet.runtime.decoder import SCORING_FLOOR
from lmsdet.runtime.pipeline import Reader


def evaluate(
    model: Any, dataset: DatasetLike, protocol: str = "voc07", tile: bool | None = None, *,
    score: float | None = None, conditions: bool = False, size: SizeLike | None = None, iou: float | None = None,
) -> Report:  # fmt: skip
    """Score a Keras model, a `Detector`, a file or a zoo name on all of `dataset`, matching classes by name.

    `protocol` is `voc07`, `voc12`, `coco` or `kitti`. `score` is the threshold for the counts; mAP does not depend
    on it. `conditions` adds four passes, in synthetic low light, strong light, greyscale and partial occlusion.
    A path gives its test split, or else its validation split. `size` and `iou` are as for `Detector`.
    """
    dataset = as_dataset(dataset, "test", "val")
    detector = model if isinstance(model, Detector) and size is None else Detector(model, size=size)
    score = detector.score if score is None else score
    check_settings(protocol, score)
    class_table(detector.classes, dataset)  # refuses a set with no class of the model's before the long part
    limit, split = scoring_limit(dataset), "test" if "test" in dataset.splits else "all"

    def run(dataset: Dataset, title: str, read: Reader) -> tuple[Dataset, Report]:
        results = detector.map(dataset, SCORING_FLOOR, tile, read=read, keep_going=True, iou=iou, limit=limit)
        progress = tqdm(results, title, len(dataset), unit=" pictures", delay=2, leave=False, disable=None)
        samples, detections, problems = [], [], list(dataset.problems)
        for sample, found in zip(dataset, progress, strict=True):
            if isinstance(found, ImageError):
                problems.append(Problem.of_picture(sample.path, found))
                logging.getLogger("lmsdet").warning("Not scored: %s", problems[-1])
            else:
                samples.append(sample)
                detections.append(found)
        readable = Dataset(dataset.classes, {split: samples}, problems)
        return readable, score_detections(readable, detections, protocol, score)

    readable, report = run(dataset, "Scoring", Sample.read)
    names = CONDITIONS if conditions else ()
    return replace(report, conditions={name: run(readable, name, partial(read_under, name))[1] for name in names})
