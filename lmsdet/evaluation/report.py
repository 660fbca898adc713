"""`Report`: how a model did on a set."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lmsdet.core.detections import Detections
from lmsdet.core.errors import DatasetError, LmsdetError
from lmsdet.core.files import StrPath
from lmsdet.data.dataset import Dataset
from lmsdet.data.problems import Problem
from lmsdet.evaluation.coco import score_coco
from lmsdet.evaluation.kitti import score_kitti
from lmsdet.evaluation.outcomes import Counts, Judge, best_threshold, class_counts
from lmsdet.evaluation.ranking import Scores, bootstrap, mean
from lmsdet.evaluation.trial import Trial
from lmsdet.evaluation.voc import match, score_voc
from lmsdet.runtime.decoder import DEFAULT_SCORE, SCORING_FLOOR


class Protocol(NamedTuple):
    title: str
    score: Callable[[Trial], Scores]


PROTOCOLS = {
    "voc07": Protocol("VOC2007: IoU 0.5, 11 recalls", score_voc),
    "voc12": Protocol("VOC2012: IoU 0.5, all recalls", partial(score_voc, points=None)),
    "coco": Protocol("COCO: IoU 0.5 to 0.95", score_coco),
    "kitti": Protocol("KITTI 2D: moderate, 40 recalls", score_kitti),
}


class ClassResult(NamedTuple):
    """An AP is None where the class has no object that the protocol counts."""

    ap: float | None
    details: dict[str, float | None]
    counts: Counts


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """Every AP and ratio is from 0 to 1. Print it for the tables.

    `interval` is mAP's 95% bootstrap interval. `details` holds the protocol's other means, such as `small` or `easy`.
    `classes` and `counts` count detections from `score` up, and `sweep` from each threshold. `unscored` are the
    set's classes that the model lacks. `conditions` holds a report for each synthetic condition that was run.
    """

    protocol: str
    pictures: int
    map: float
    interval: tuple[float, float]
    details: dict[str, float | None]
    classes: dict[str, ClassResult]
    unscored: tuple[str, ...]
    score: float
    counts: Counts
    sweep: dict[float, Counts]
    judge: Judge
    has_test_split: bool = False
    problems: tuple[Problem, ...] = ()
    conditions: Mapping[str, Report] = field(default_factory=dict)

    @property
    def recommended_score(self) -> float | None:
        """The threshold of the sweep with the best F1. None for a test split, on which nothing is to be chosen."""
        return None if self.has_test_split else best_threshold(self.sweep)

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        plain = ("protocol", "pictures", "map", "interval", "details", "unscored", "score", "recommended_score")
        return {name: getattr(self, name) for name in plain} | {
            "counts": self.counts.to_dict(),
            "classes": {name: {"ap": r.ap, **r.details, **r.counts.to_dict()} for name, r in self.classes.items()},
            "sweep": [{"score": score, **counts.to_dict()} for score, counts in self.sweep.items()],
            "synthetic_conditions": {name: report.to_dict() for name, report in self.conditions.items()},
            "problems": [problem.to_dict() for problem in self.problems],
        }

    def save(self, folder: StrPath, title: str = "Evaluation") -> Path:
        """Write `report.html`, which needs no other file, and `report.json`. Returns the page's path."""
        from lmsdet.evaluation.page import write_report

        return write_report(self, Path(folder), title)

    def __str__(self) -> str:
        from lmsdet.evaluation.tables import headline, tables

        return "\n\n".join(map(str, [*tables(self), "\n".join(headline(self))]))

    def __repr__(self) -> str:
        return f"Report(map={self.map:.4f}, protocol={self.protocol!r}, pictures={self.pictures})"


def check_settings(protocol: str, score: float) -> None:
    if protocol not in PROTOCOLS:
        raise LmsdetError(f"There is no protocol {protocol!r}. Choose one of: {', '.join(PROTOCOLS)}.")
    if not SCORING_FLOOR <= score <= 1:
        raise LmsdetError(f"The score to count detections from is {score}. Give {SCORING_FLOOR} to 1.")


def score_detections(
    dataset: Dataset, detections: Sequence[Detections], protocol: str = "voc07", score: float = DEFAULT_SCORE
) -> Report:
    """Score any detector's results: one `Detections` for each sample of `dataset`, in order."""
    check_settings(protocol, score)
    trial = Trial(dataset, detections)
    if not (trial.known[trial.truth.labels] & ~trial.difficult).any():
        raise DatasetError("These pictures hold no object of the model's classes to score. Choose another split.")
    scores, judge = PROTOCOLS[protocol].score(trial), Judge(trial, match(trial))
    if np.isnan(scores.ap).all():
        raise DatasetError(f"No object here counts under {PROTOCOLS[protocol].title}. Choose another protocol.")
    classes = {
        name: ClassResult(_plain(scores.ap[i]), {key: _plain(aps[i]) for key, aps in scores.details.items()}, counts)
        for i, (name, counts) in enumerate(zip(trial.classes, class_counts(judge.confusion(score)), strict=True))
        if trial.known[i]
    }
    return Report(
        protocol=protocol,
        pictures=len(dataset),
        map=mean(scores.ap),
        interval=bootstrap(scores, len(dataset)),
        details={key: _plain(mean(aps)) for key, aps in scores.details.items()},
        classes=classes,
        unscored=tuple(name for name in trial.classes if name not in classes),
        score=score,
        counts=judge.total(score),
        sweep=judge.sweep(),
        judge=judge,
        has_test_split="test" in dataset.splits,
        problems=dataset.problems,
    )


def _plain(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
