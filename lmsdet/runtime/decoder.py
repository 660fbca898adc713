"""From a network's raw outputs to detections: threshold, decode the survivors, suppress repeats."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lmsdet.core import boxes as bx
from lmsdet.core.anchors import anchor_grid
from lmsdet.core.detections import Detections
from lmsdet.core.sizes import Size
from lmsdet.core.spec import ModelSpec
from lmsdet.runtime.fitting import KEPT_SIZES, Fitting
from lmsdet.runtime.suppression import VOTE_SCORE, suppress, vote

DEFAULT_SCORE = 0.4  # for a model that stores no threshold
SCORING_FLOOR = 0.01  # mAP counts detections down to this score
NMS_IOU = {"multibox": 0.45, "aligned": 0.5}


class Raw(NamedTuple):
    """One output of one image, (A, K). Its real values are (values - zero) * scale."""

    values: np.ndarray
    scale: float = 1.0
    zero: int = 0

    def real(self, values: np.ndarray) -> np.ndarray:
        return (values.astype(np.float32) - self.zero) * self.scale


class Decoded(NamedTuple):
    """From a graph that decodes for itself: boxes (N, 4) in input pixels, and scores (N, classes)."""

    boxes: np.ndarray
    scores: np.ndarray


Outputs = tuple[Raw, Raw] | Decoded  # the pair is offsets and logits


class Query(NamedTuple):
    """What to report: from the confidence `score` up, of these `labels` or all, and the best `limit` or all."""

    score: float
    iou: float  # above which two boxes of a class are one object
    labels: Sequence[int] | None = None
    limit: int | None = None


def class_scores(logits: np.ndarray, background: int) -> np.ndarray:
    """(..., background + classes) -> (..., classes): a softmax where there is a background, else a sigmoid."""
    if not background:
        return 1 / (1 + np.exp(-np.maximum(logits, -80)))
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers[..., 1:] / powers.sum(-1, keepdims=True)


class Decoder:
    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        self._anchors = lru_cache(KEPT_SIZES)(lambda size: anchor_grid(spec.levels_at(size)))

    def __call__(self, outputs: Outputs, fitting: Fitting, frame: Size, query: Query) -> Detections:
        """Detections in the pixels of a `frame` that was made into the input by `fitting`."""
        least = min(query.score, VOTE_SCORE)
        if isinstance(outputs, Decoded):
            rows, labels = np.nonzero(outputs.scores >= max(least, bx.TINY))
            scores = outputs.scores[rows, labels]
        else:
            rows, labels, scores = self._candidates(outputs[1], least)
        if query.labels is not None:
            wanted = np.isin(labels, query.labels)
            rows, labels, scores = rows[wanted], labels[wanted], scores[wanted]
        if not (scores >= query.score).any():
            return Detections(np.empty((0, 4), np.float32), scores[:0], labels[:0], self.spec.classes, size=frame)
        if isinstance(outputs, Decoded):
            boxes = outputs.boxes[rows]
        else:
            boxes = bx.decode(outputs[0].real(outputs[0].values[rows]), self._anchors(fitting.input)[rows])
        boxes = bx.clip(boxes, *fitting.image)
        inside = (boxes[:, 2:] > boxes[:, :2]).all(1)
        boxes, scores, labels = boxes[inside], scores[inside], labels[inside]
        kept = suppress(boxes, scores, labels, query.iou, query.limit)
        kept = kept[scores[kept] >= query.score]
        x, y = frame[0] / fitting.image[0], frame[1] / fitting.image[1]
        in_frame = vote(boxes, scores, labels, kept) * np.array([x, y, x, y], np.float32)
        return Detections(bx.clip(in_frame, *frame), scores[kept], labels[kept], self.spec.classes, size=frame)

    def _candidates(self, logits: Raw, score: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The anchor, label and score of each pair that passes. Only those near the threshold are dequantised."""
        values, background = logits.values, self.spec.background
        odds = math.log(max(score, bx.TINY) / max(1 - score, bx.TINY)) / logits.scale
        if background:  # a class can pass only if it beats the background alone by these odds
            near = values[:, 1:] >= values[:, :1].astype(np.float32) + (odds - 1)
        else:
            near = values >= math.floor(odds + logits.zero)  # a whole number keeps an int8 comparison in int8
        rows, labels = np.divmod(np.flatnonzero(near), near.shape[1])
        if background:
            distinct, places = np.unique(rows, return_inverse=True)
            scores = class_scores(logits.real(values[distinct]), background)[places, labels]
        else:
            scores = class_scores(logits.real(values[rows, labels]), background)
        passed = scores >= score
        return rows[passed], labels[passed], scores[passed]
