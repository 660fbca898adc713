"""Every export is run in its own runtime and compared with the model that it came from."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from lmsdet.core import boxes as bx
from lmsdet.core.anchors import anchor_grid
from lmsdet.core.errors import ModelError
from lmsdet.runtime.decoder import Decoded, class_scores
from lmsdet.runtime.engines import Engine

LEADING = 10  # of each picture's anchors, the best by score, whose boxes are compared


class Difference(NamedTuple):
    pixels: float  # between box corners, at the input's size
    score: float


# What still counts as the same model. int8 noise is judged by mAP; its limits catch a broken file.
LIMITS = {"float32": Difference(0.5, 0.002), "float16": Difference(3.0, 0.03), "int8": Difference(24.0, 0.2)}


def _decoded(engine: Engine, pixels: np.ndarray) -> Decoded:
    """Boxes are cut to the picture, as a detector's are. Far outside it, a small error in an offset is many pixels."""
    outputs, spec = engine.run(pixels), engine.spec
    if not isinstance(outputs, Decoded):
        offsets, logits = (raw.real(raw.values) for raw in outputs)
        outputs = Decoded(bx.decode(offsets, anchor_grid(spec.anchors)), class_scores(logits, spec.background))
    return outputs._replace(boxes=bx.clip(outputs.boxes, *spec.size))


def compare(source: Engine, exported: Engine, pictures: Sequence[np.ndarray], precision: str) -> Difference:
    """The largest differences on the leading anchors, or for int8 the median ones. Raises past the limits."""
    corners: list[float] = []
    scores: list[float] = []
    for pixels in pictures:
        wanted, got = _decoded(source, pixels), _decoded(exported, pixels)
        if len(got.boxes) == len(wanted.boxes):
            rows = places = wanted.scores.max(1).argsort()[-LEADING:]
        else:  # the stock op gave a short list, best first: each must be some anchor's
            places = np.arange(min(len(got.boxes), LEADING))
            rows = abs(got.boxes[places, None] - wanted.boxes).max(-1).argmin(1)
        labels = got.scores[places].argmax(1)
        corners += np.abs(got.boxes[places] - wanted.boxes[rows]).max(1).tolist()
        scores += abs(got.scores[places, labels] - wanted.scores[rows, labels]).tolist()
    summary: Callable[[Any], Any] = np.median if precision == "int8" else np.max
    difference, limit = Difference(float(summary(corners or 0)), float(summary(scores or 0))), LIMITS[precision]
    if not (difference.pixels <= limit.pixels and difference.score <= limit.score):
        raise ModelError(
            f"The {precision} export differs from its model by {difference.pixels:.1f} px and {difference.score:.3f} "
            "in score, so it was not written. Calibrate on pictures like the real ones, or export in float32."
        )
    return difference
