"""From ranked hits to precision, recall and AP, with each image counted any number of times."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from lmsdet.evaluation.protocols.evaluation import Evaluation, rows_by_class

RESAMPLES = 200
CONFIDENCE = 0.95


class Scores(NamedTuple):
    """What a protocol gives. Each array has an AP for each of the dataset's classes, NaN where it is not scored."""

    ap: np.ndarray
    details: Mapping[str, np.ndarray]  # such as AP on small objects
    weighted: Callable[[np.ndarray], np.ndarray]  # `ap`, given how many times each image counts


class Ranking(NamedTuple):
    """One class's D detections, best first, judged at T overlaps. All but the K at `places` are false at each."""

    images: np.ndarray  # (D,)
    places: np.ndarray  # (K,)
    hits: np.ndarray  # (T, K)
    ignored: np.ndarray  # (T, K)
    truth_images: np.ndarray  # of the boxes that count

    def curve(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Recall, and the best precision at that recall or more: (T, K) each."""
        counts = weights[self.images]
        hits = np.cumsum(self.hits * counts[self.places], axis=1)
        judged = np.cumsum(counts)[self.places] - np.cumsum(self.ignored * counts[self.places], axis=1)
        precision = hits / np.maximum(judged, 1)
        return hits / weights[self.truth_images].sum(), np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]

    def ap(self, weights: np.ndarray, points: int | None) -> float:
        """The mean precision at `points` even recalls from 0 to 1, or with None the curve's area. NaN with no box."""
        if not weights[self.truth_images].any():
            return np.nan
        recall, precision = self.curve(weights)
        if points is None:
            return float((np.diff(recall, prepend=0) * precision).sum(1).mean())
        marks = np.arange(points) / (points - 1)
        reached = (row.searchsorted(marks) for row in recall)
        total = sum(row[at[at < len(row)]].sum() for row, at in zip(precision, reached, strict=True))
        return float(total / (points * len(recall)))


def rank(evaluation: Evaluation, hits: np.ndarray, ignored: np.ndarray, counted: np.ndarray) -> list[Ranking]:
    """A ranking for each class, from `hits` and `ignored` (T, detections) and the boxes of `truth` that count."""
    truth, count = evaluation.truth.take(counted & evaluation.known[evaluation.truth.labels]), len(evaluation.classes)
    special = (hits | ignored).any(0)
    rankings = []
    for rows, boxes in zip(
        rows_by_class(evaluation.found.labels, count), rows_by_class(truth.labels, count), strict=True
    ):
        places = np.flatnonzero(special[rows])
        judged = hits[:, rows[places]], ignored[:, rows[places]]
        rankings.append(Ranking(evaluation.found.images[rows], places, *judged, truth.images[boxes]))
    return rankings


def class_aps(rankings: list[Ranking], points: int | None, weights: np.ndarray) -> np.ndarray:
    return np.array([ranking.ap(weights, points) for ranking in rankings])


def mean(values: np.ndarray) -> float:
    """Of those that are not NaN; NaN if all are."""
    return np.nan if np.isnan(values).all() else float(np.nanmean(values))


def bootstrap(scores: Scores, images: int) -> tuple[float, float]:
    """The percentile interval of mAP over seeded draws of the images, with replacement."""
    rng = np.random.default_rng(0)
    draws = (np.bincount(rng.integers(images, size=images), minlength=images) for _ in range(RESAMPLES))
    maps = [mean(scores.weighted(weights)) for weights in draws]
    low, high = np.nanquantile(maps, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)
