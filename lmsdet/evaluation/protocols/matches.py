"""What became of each object and each detection at a score threshold, by VOC's matching."""

from typing import NamedTuple

import numpy as np

from lmsdet.evaluation.protocols.evaluation import Evaluation, overlapping
from lmsdet.evaluation.protocols.voc import OVERLAP, Assignment

SWEEP = tuple(step / 20 for step in range(1, 20))


class Counts(NamedTuple):
    """Each object is correct, mistaken for another class, or missed. A false positive is any other wrong detection."""

    correct: int
    mistaken: int
    missed: int
    false_alarms: int
    detections: int  # all that claim this class: the correct, the false positives, and other objects mistaken for it

    @property
    def objects(self) -> int:
        return self.correct + self.mistaken + self.missed

    @property
    def precision(self) -> float | None:
        return _ratio(self.correct, self.detections)

    @property
    def recall(self) -> float | None:
        return _ratio(self.correct, self.objects)

    @property
    def accuracy(self) -> float | None:
        """The share of correct among all outcomes, false positives included."""
        return _ratio(self.correct, self.objects + self.false_alarms)

    @property
    def f1(self) -> float | None:
        return _ratio(2 * self.correct, self.objects + self.detections)

    def to_dict(self) -> dict[str, float | None]:
        derived = ("objects", "accuracy", "precision", "recall", "f1")
        return self._asdict() | {name: getattr(self, name) for name in derived}


class Matches(NamedTuple):
    """Rows of a evaluation's `found`, or for `missed` and `mistaken` of its `truth`.

    `mistakes[i]` took `mistaken[i]`.
    """

    correct: np.ndarray
    mistakes: np.ndarray
    false_alarms: np.ndarray
    mistaken: np.ndarray
    missed: np.ndarray


class Matcher:
    def __init__(self, evaluation: Evaluation, assignment: Assignment) -> None:
        self.evaluation, self.assignment = evaluation, assignment
        self._counted = ~evaluation.difficult & evaluation.known[evaluation.truth.labels]
        self._wrong = np.flatnonzero((assignment.boxes < 0) & ~assignment.ignored)
        pairs = overlapping(evaluation.found.take(self._wrong), evaluation.truth, OVERLAP)
        pairs = pairs._replace(first=self._wrong[pairs.first])
        other = evaluation.found.labels[pairs.first] != evaluation.truth.labels[pairs.second]
        self._crossed = pairs.take(other & self._counted[pairs.second])

    def matches(self, score: float) -> Matches:
        """Counting the detections that score at least `score`."""
        shown = int((self.evaluation.scores >= np.float32(score)).sum())  # as the detector compares its float32 scores
        correct = np.flatnonzero(self.assignment.boxes[:shown] >= 0)
        unfound = self._counted.copy()
        unfound[self.assignment.boxes[correct]] = False
        crossed = self._crossed.take((self._crossed.first < shown) & unfound[self._crossed.second]).best()
        mistaken, earliest = np.unique(crossed.second, return_index=True)
        unfound[mistaken] = False
        mistakes = crossed.first[earliest]
        false_alarms = np.setdiff1d(self._wrong[self._wrong < shown], mistakes, assume_unique=True)
        return Matches(correct, mistakes, false_alarms, mistaken, np.flatnonzero(unfound))

    def total(self, score: float) -> Counts:
        correct, mistaken, false_alarms, _, missed = map(len, self.matches(score))
        return Counts(correct, mistaken, missed, false_alarms, correct + mistaken + false_alarms)

    def sweep(self) -> dict[float, Counts]:
        return {threshold: self.total(threshold) for threshold in SWEEP}

    def confusion(self, score: float) -> np.ndarray:
        """Objects by true class (rows) and found class. The last column is the missed, the last row false positives."""
        matches, truth, found = self.matches(score), self.evaluation.truth.labels, self.evaluation.found.labels
        matrix = np.zeros((len(self.evaluation.classes) + 1,) * 2, int)
        np.add.at(matrix, (found[matches.correct], found[matches.correct]), 1)
        np.add.at(matrix, (truth[matches.mistaken], found[matches.mistakes]), 1)
        np.add.at(matrix, (truth[matches.missed], -1), 1)
        np.add.at(matrix, (-1, found[matches.false_alarms]), 1)
        return matrix


def best_threshold(sweep: dict[float, Counts]) -> float | None:
    """The one with the best F1, the middle one of equals; None if none finds an object."""
    best = max(counts.f1 or 0 for counts in sweep.values())
    tied = [score for score, counts in sweep.items() if counts.f1 == best]
    return tied[len(tied) // 2] if best else None


def class_counts(confusion: np.ndarray) -> list[Counts]:
    correct, missed = confusion.diagonal(), confusion[:, -1]
    columns = correct, confusion.sum(1) - correct - missed, missed, confusion[-1], confusion.sum(0)
    return [Counts(*row) for row in np.column_stack(columns)[:-1].tolist()]


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None
