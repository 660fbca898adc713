"""`Results`: how a model did on a dataset."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lmsdet.data.problems import Problem
from lmsdet.evaluation.protocols.matches import Counts, Matcher, best_threshold


class ClassResult(NamedTuple):
    """An AP is None where the class has no object that the protocol counts."""

    ap: float | None
    details: dict[str, float | None]
    counts: Counts


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """Every AP and ratio is from 0 to 1.

    `interval` is mAP's 95% bootstrap interval. `details` holds the protocol's other means, such as `small` or `easy`.
    `classes` and `counts` count detections from `score` up, and `sweep` from each threshold. `unscored` are the
    set's classes that the model lacks. `conditions` holds a report for each synthetic condition that was run.
    """

    protocol: str
    images: int
    map: float
    interval: tuple[float, float]
    details: dict[str, float | None]
    classes: dict[str, ClassResult]
    unscored: tuple[str, ...]
    score: float
    counts: Counts
    sweep: dict[float, Counts]
    matcher: Matcher
    has_test_split: bool = False
    problems: tuple[Problem, ...] = ()
    conditions: Mapping[str, Results] = field(default_factory=dict)

    @property
    def recommended_score(self) -> float | None:
        """The threshold of the sweep with the best F1. None for a test split, on which nothing is to be chosen."""
        return None if self.has_test_split else best_threshold(self.sweep)

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        plain = ("protocol", "map", "interval", "details", "unscored", "score", "recommended_score")
        return {name: getattr(self, name) for name in plain} | {
            "pictures": self.images,
            "counts": self.counts.to_dict(),
            "classes": {name: {"ap": r.ap, **r.details, **r.counts.to_dict()} for name, r in self.classes.items()},
            "sweep": [{"score": score, **counts.to_dict()} for score, counts in self.sweep.items()],
            "synthetic_conditions": {name: report.to_dict() for name, report in self.conditions.items()},
            "problems": [problem.to_dict() for problem in self.problems],
        }
