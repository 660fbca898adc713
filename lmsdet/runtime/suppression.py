"""Non-maximum suppression, and box voting."""

import cv2
import numpy as np

from lmsdet.core import boxes as bx

CANDIDATES_EACH = 10  # for each detection that is wanted; nearly always enough, or more are tried
VOTE_IOU = 0.6
VOTE_SCORE = 0.2  # the least confidence of a voter, whatever the threshold, so that a box does not move with that
LEAST_VOTED = 48  # pixels a side. A smaller object's weaker boxes are too large, and would spoil its best
PAIRS_AT_ONCE = 250_000


def suppress(
    boxes: np.ndarray, scores: np.ndarray, labels: np.ndarray, iou: float, limit: int | None = None
) -> np.ndarray:
    """Within each class: the indices of the boxes to keep, best first, and `limit` at most."""
    rectangles = np.concatenate([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], axis=1)
    order = np.argsort(-scores, kind="stable")
    count = CANDIDATES_EACH * limit if limit else len(order)
    while True:  # a box's fate depends on better ones alone, so the worse need a look only if too few are kept
        best = order[:count]
        places = cv2.dnn.NMSBoxesBatched(rectangles[best], scores[best], labels[best], 0, iou)  # type: ignore[arg-type]
        kept = best[np.asarray(places, np.intp)]
        if count >= len(order) or len(kept) >= (limit or 0):
            return kept[:limit]
        count *= 4


def vote(boxes: np.ndarray, scores: np.ndarray, labels: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Each `kept` box as the mean of those of its class that nearly match it, weighted by their confidence.

    Boxes are in the input's pixels.
    """
    voted = boxes[kept]
    large = (bx.area(voted) >= LEAST_VOTED**2) & (scores[kept] >= VOTE_SCORE)
    for label in set(labels[kept][large].tolist()):
        voters = np.flatnonzero((labels == label) & (scores >= VOTE_SCORE))
        leaders = np.flatnonzero(large & (labels[kept] == label))
        for rows in np.array_split(leaders, 1 + len(leaders) * len(voters) // PAIRS_AT_ONCE):
            weights = (bx.pairwise_iou(voted[rows], boxes[voters]) > VOTE_IOU) * np.square(scores[voters], dtype=float)
            voted[rows] = weights @ boxes[voters] / weights.sum(1, keepdims=True)
    return voted
