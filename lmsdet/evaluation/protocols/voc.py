"""Pascal VOC's rules: 2007's 11-point AP, and 2012's area under the curve."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from lmsdet.core.detections import Detections
from lmsdet.data.dataset import Dataset
from lmsdet.evaluation.protocols.evaluation import Evaluation, overlapping
from lmsdet.evaluation.protocols.ranking import Ranking, Scores, class_aps, mean, rank

OVERLAP = 0.5
POINTS_2007 = 11


class Assignment(NamedTuple):
    """For each detection: the box of `truth` that it is the first to find, or -1, and whether it is ignored."""

    boxes: np.ndarray
    ignored: np.ndarray

    def rankings(self, evaluation: Evaluation) -> list[Ranking]:
        return rank(evaluation, self.boxes[None] >= 0, self.ignored[None], ~evaluation.difficult)


def match(evaluation: Evaluation) -> Assignment:
    """A detection takes the box of its class that it overlaps most, and a repeat is false.

    It is ignored if that box is difficult or, having none, it lies half inside a crowd or DontCare area.
    """
    best = overlapping(evaluation.found, evaluation.truth, OVERLAP, same_class=True).best()
    ignored = evaluation.in_regions(lambda share: share >= OVERLAP)
    ignored[best.first] = evaluation.difficult[best.second]
    best = best.take(~evaluation.difficult[best.second])
    taken, earliest = np.unique(best.second, return_index=True)
    boxes = np.full(len(evaluation.scores), -1)
    boxes[best.first[earliest]] = taken
    return Assignment(boxes, ignored)


def score_voc(evaluation: Evaluation, points: int | None = POINTS_2007) -> Scores:
    weighted = partial(class_aps, match(evaluation).rankings(evaluation), points)
    return Scores(weighted(np.ones(len(evaluation.samples), int)), {}, weighted)


def mean_average_precision(dataset: Dataset, detections: Sequence[Detections]) -> float:
    """VOC2007's mAP from 0 to 1, over the model's classes that have a box; 0 if none has.

    `detections` holds one for each sample, in order.
    """
    return float(np.nan_to_num(mean(score_voc(Evaluation(dataset, detections)).ap)))
