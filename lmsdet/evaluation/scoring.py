"""From detections, or from a model and its images, to a `Report`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from tqdm import tqdm

from lmsdet.core.detections import Detections
from lmsdet.core.errors import DatasetError, ImageError, LmsdetError
from lmsdet.data.dataset import Dataset, Sample
from lmsdet.data.problems import Problem
from lmsdet.evaluation.conditions import CONDITIONS, read_under
from lmsdet.evaluation.protocols import PROTOCOLS
from lmsdet.evaluation.protocols.evaluation import Evaluation, class_table, scoring_limit
from lmsdet.evaluation.protocols.matches import Matcher, class_counts
from lmsdet.evaluation.protocols.ranking import bootstrap, mean
from lmsdet.evaluation.protocols.voc import match
from lmsdet.evaluation.report import Report
from lmsdet.evaluation.results import ClassResult
from lmsdet.runtime.decoder import DEFAULT_SCORE, SCORING_FLOOR
from lmsdet.runtime.pipeline import Pipeline, Reader


def score_pipeline(
    pipeline: Pipeline, dataset: Dataset, protocol: str = "voc07", tile: bool | None = None,
    score: float | None = None, iou: float | None = None, conditions: bool = False,
) -> Report:  # fmt: skip
    """As `lmsdet.evaluate`. An image that can't be read is left out, and named in the report's problems."""
    score = pipeline.score if score is None else score
    _check_settings(protocol, score)
    class_table(pipeline.classes, dataset)  # refuses a dataset with no class of the model's before the long part
    limit = scoring_limit(dataset)
    split = "test" if "test" in dataset.splits else "all"

    def run(dataset: Dataset, title: str, read: Reader) -> tuple[Dataset, Report]:
        results = pipeline.map(dataset, SCORING_FLOOR, tile, read=read, keep_going=True, iou=iou, limit=limit)
        progress = tqdm(results, title, len(dataset), unit=" images", delay=2, leave=False, disable=None)
        samples, detections, problems = [], [], list(dataset.problems)
        for sample, found in zip(dataset, progress, strict=True):
            if isinstance(found, ImageError):
                problems.append(Problem.of_image(sample.path, found))
                logging.getLogger("lmsdet").warning("Not scored: %s", problems[-1])
            else:
                samples.append(sample)
                detections.append(found)
        readable = Dataset(dataset.classes, {split: samples}, problems)
        return readable, score_detections(readable, detections, protocol, score)

    readable, report = run(dataset, "Scoring", Sample.read)
    names = CONDITIONS if conditions else ()
    return replace(report, conditions={name: run(readable, name, partial(read_under, name))[1] for name in names})


def _check_settings(protocol: str, score: float) -> None:
    if protocol not in PROTOCOLS:
        raise LmsdetError(f"There is no protocol {protocol!r}. Choose one of: {', '.join(PROTOCOLS)}.")
    if not SCORING_FLOOR <= score <= 1:
        raise LmsdetError(f"The score to count detections from is {score}. Give {SCORING_FLOOR} to 1.")


def score_detections(
    dataset: Dataset, detections: Sequence[Detections], protocol: str = "voc07", score: float = DEFAULT_SCORE
) -> Report:
    """Score any detector's results: one `Detections` for each sample of `dataset`, in order."""
    _check_settings(protocol, score)
    evaluation = Evaluation(dataset, detections)
    if not (evaluation.known[evaluation.truth.labels] & ~evaluation.difficult).any():
        raise DatasetError("These images hold no object of the model's classes to score. Choose another split.")
    scores, matcher = PROTOCOLS[protocol].score(evaluation), Matcher(evaluation, match(evaluation))
    if np.isnan(scores.ap).all():
        raise DatasetError(f"No object here counts under {PROTOCOLS[protocol].title}. Choose another protocol.")
    classes = {
        name: ClassResult(_plain(scores.ap[i]), {key: _plain(aps[i]) for key, aps in scores.details.items()}, counts)
        for i, (name, counts) in enumerate(zip(evaluation.classes, class_counts(matcher.confusion(score)), strict=True))
        if evaluation.known[i]
    }
    return Report(
        protocol=protocol,
        images=len(dataset),
        map=mean(scores.ap),
        interval=bootstrap(scores, len(dataset)),
        details={key: _plain(mean(aps)) for key, aps in scores.details.items()},
        classes=classes,
        unscored=tuple(name for name in evaluation.classes if name not in classes),
        score=score,
        counts=matcher.total(score),
        sweep=matcher.sweep(),
        matcher=matcher,
        has_test_split="test" in dataset.splits,
        problems=dataset.problems,
    )


def _plain(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
