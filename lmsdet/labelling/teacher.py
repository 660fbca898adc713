"""What labelling needs of a teacher, and an lmsdet model as one."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from lmsdet.core.class_names import match_names
from lmsdet.core.detections import Detections
from lmsdet.core.errors import LmsdetError, ModelError
from lmsdet.runtime.pipeline import Pipeline

DEFAULT_TEACHER = "facebook/detr-resnet-50"


class Thresholds(NamedTuple):
    """A box is an object from the confidence `score` up, and an ignored region from `unsure` up to that."""

    score: float
    unsure: float

    def replaced(self, score: float | None, unsure: float | None) -> Thresholds:
        """With those that are given."""
        score = self.score if score is None else score
        unsure = min(self.unsure, score) if unsure is None else unsure
        if not 0 < unsure <= score <= 1:
            raise LmsdetError(f"score is {score} and unsure is {unsure}. Give 0 < unsure <= score <= 1.")
        return Thresholds(score, unsure)


# On VOC+'s validation split, a box at `score` is right half of the time, and one at `unsure` one time in ten.
SOFTMAX_THRESHOLDS = Thresholds(0.95, 0.6)  # measured on the default teacher
SIGMOID_THRESHOLDS = Thresholds(0.45, 0.3)  # measured on lms-fast


class Teacher(Protocol):
    classes: tuple[str, ...]
    thresholds: Thresholds
    workers: int  # how many images at once keep every core busy

    def __call__(self, pixels: np.ndarray, score: float) -> Detections:
        """What scores at least `score` in a uint8 RGB image of any size. Safe on several threads."""


class PipelineTeacher:
    """An lmsdet model, in any of its formats."""

    thresholds = SIGMOID_THRESHOLDS
    workers = 2  # the engine has threads of its own; a second worker reads the next image meanwhile

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline, self.classes = pipeline, pipeline.classes

    def __call__(self, pixels: np.ndarray, score: float) -> Detections:
        width, height = self.pipeline.spec.size
        large = pixels.shape[1] > 2 * width or pixels.shape[0] > 2 * height
        return self.pipeline(pixels, score, tile=True if large else None)


def choose_classes(known: Sequence[str], wanted: Sequence[str] | None) -> dict[int, str]:
    """The dataset's name for each of the teacher's labels that is wanted. The user's spelling stays."""
    if wanted is None:
        return dict(enumerate(known))
    places = match_names(wanted, known)
    if unknown := [repr(name) for name in wanted if name not in places]:
        raise ModelError(f"The teacher has no class {', '.join(unknown)}. It has: {', '.join(sorted(known))}.")
    if not places:
        raise ModelError("classes is empty. Give names such as ['person', 'train'], or leave it out for all.")
    chosen: dict[int, str] = {}
    for name, place in places.items():
        chosen.setdefault(place, name)
    return chosen
