"""From a network's raw outputs to detections: threshold, decode the survivors, suppress repeats."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from lmsdet.core import boxes as bx
from lmsdet.core.anchors import anchor_grid
from lmsdet.core.detections import Detections
from lmsdet.core.errors import LmsdetError
from lmsdet.core.spec import ModelSpec

DEFAULT_SCORE = 0.4
SCORING_FLOOR = 0.01  # mAP counts detections down to this score
NMS_IOU = {"multibox": 0.45, "aligned": 0.5}
MAX_CANDIDATES = 3000
MAX_DETECTIONS = 300


class Raw(NamedTuple):
    """One output of one picture, (A, K). Its real values are (values - zero) * scale."""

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


def suppress(boxes: np.ndarray, scores: np.ndarray, labels: np.ndarray, overlap: float) -> np.ndarray:
    """Non-maximum suppression within each class: the indices of the boxes to keep, best first."""
    rectangles = np.concatenate([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], axis=1)
    return np.asarray(cv2.dnn.NMSBoxesBatched(rectangles, scores, labels, 0, overlap), np.intp)  # type: ignore[arg-type]


def class_scores(logits: np.ndarray, background: int) -> np.ndarray:
    """(..., background + classes) -> (..., classes): a softmax where there is a background, else a sigmoid."""
    if not background:
        return 1 / (1 + np.exp(-np.maximum(logits, -80)))
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers[..., 1:] / powers.sum(-1, keepdims=True)


class Decoder:
    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        self.anchors = anchor_grid(spec.anchors)

    def __call__(self, outputs: Outputs, size: tuple[int, int], score: float) -> Detections:
        """Detections of at least `score`, in a picture of `size` (width, height)."""
        if not 0 <= score <= 1:
            raise LmsdetError(f"The score threshold is {score}. Give a number from 0 to 1, such as {DEFAULT_SCORE}.")
        if isinstance(outputs, Decoded):
            rows, labels = np.nonzero(outputs.scores >= max(score, bx.TINY))
            scores = outputs.scores[rows, labels]
        else:
            rows, labels, scores = self._candidates(outputs[1], score)
        if not len(rows):
            return Detections(np.empty((0, 4), np.float32), scores, labels, self.spec.classes)
        if len(rows) > MAX_CANDIDATES:
            best = np.argpartition(-scores, MAX_CANDIDATES)[:MAX_CANDIDATES]
            rows, labels, scores = rows[best], labels[best], scores[best]
        if isinstance(outputs, Decoded):
            boxes = outputs.boxes[rows]
        else:
            boxes = bx.decode(outputs[0].real(outputs[0].values[rows]), self.anchors[rows])
        x, y = size[0] / self.spec.size[0], size[1] / self.spec.size[1]
        boxes = bx.clip(boxes * np.array([x, y, x, y], np.float32), *size)
        keep = suppress(boxes, scores, labels, NMS_IOU[self.spec.objective])
        keep = keep[(boxes[keep, 2:] > boxes[keep, :2]).all(1)][:MAX_DETECTIONS]  # a box outside the picture is none
        return Detections(boxes[keep], scores[keep], labels[keep], self.spec.classes)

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
