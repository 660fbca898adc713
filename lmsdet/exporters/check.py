"""Every export is run in its own runtime and compared with the model that it came from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lmsdet.core import boxes as bx
from lmsdet.core.anchors import anchor_grid
from lmsdet.core.class_names import match_names
from lmsdet.core.errors import ModelError
from lmsdet.core.images import SAMPLE, read_image, to_input
from lmsdet.core.spec import ModelSpec
from lmsdet.data.dataset import Dataset
from lmsdet.evaluation.scoring import score_pipeline
from lmsdet.exporters.plan import ExportPlan
from lmsdet.runtime.decoder import Decoded, class_scores
from lmsdet.runtime.engines import Engine
from lmsdet.runtime.pipeline import Pipeline

CHECK_IMAGES = 4
SCORED_IMAGES = 500
LEADING = 10  # of each image's anchors, the best by score, whose boxes are compared


class Difference(NamedTuple):
    pixels: float  # between box corners, at the input's size
    score: float


# What still counts as the same model. int8 noise is judged by mAP; its limits catch a broken file.
LIMITS = {"float32": Difference(0.5, 0.002), "float16": Difference(3.0, 0.03), "int8": Difference(24.0, 0.2)}


class Maps(NamedTuple):
    images: int = 0
    before: float | None = None
    after: float | None = None


class Checked(NamedTuple):
    difference: Difference
    maps: Maps
    best_score: float | None  # the threshold with the best F1


def check_export(plan: ExportPlan, before: Pipeline, tuned: Pipeline, after: Pipeline) -> Checked:
    """Raises if the file is not the `tuned` model that it was made from, or loses too much mAP as its host runs it."""
    difference = compare(tuned.engine, after.engine, _check_images(after.spec, plan.calibration), plan.precision)
    if not plan.scored or not (plan.must_score or match_names(plan.scored.classes, before.classes)):
        return Checked(difference, Maps(), before.spec.metadata.score)
    rows = np.random.default_rng(1).permutation(len(plan.scored))[:SCORED_IMAGES]
    chosen = plan.scored[np.sort(rows)]
    # No host tiles. But Frigate takes square crops of a wide frame, for which a wide model's square tiles stand in.
    tile = after.spec.size != before.spec.size if plan.target else None
    report, map_before = score_pipeline(after, chosen, tile=tile), score_pipeline(before, chosen).map
    if map_before - report.map > plan.max_drop:
        raise ModelError(
            f"mAP would fall from {100 * map_before:.1f} to {100 * report.map:.1f}, so {plan.path} was not written. "
            f"{_remedy(plan, after.spec)}. To accept the loss, raise max_drop."
        )
    return Checked(difference, Maps(report.images, map_before, report.map), report.recommended_score)


def _remedy(plan: ExportPlan, spec: ModelSpec) -> str:
    if plan.sparsity:
        return "Give less sparsity, or more steps"
    if plan.target:
        return (
            f"Its host stretches each whole image to {spec.size[0]}x{spec.size[1]}, with no tiles. "
            "Train a model without tiles, at a size in the images' shape"
        )
    return "Calibrate on images like the real ones, or add qat"


def _check_images(spec: ModelSpec, calibration: Dataset | None) -> list[np.ndarray]:
    if not calibration:
        return [to_input(read_image(SAMPLE).pixels, spec.size, spec.greyscale)]
    from lmsdet.exporters.calibration import calibration_images

    return calibration_images(spec, calibration, CHECK_IMAGES)


def _decoded(engine: Engine, pixels: np.ndarray) -> Decoded:
    """Boxes are cut to the image, as a detector's are. Far outside it, a small error in an offset is many pixels."""
    outputs, spec = engine.run(pixels), engine.spec
    size = pixels.shape[1], pixels.shape[0]
    if not isinstance(outputs, Decoded):
        offsets, logits = (raw.real(raw.values) for raw in outputs)
        outputs = Decoded(bx.decode(offsets, anchor_grid(spec.levels_at(size))), class_scores(logits, spec.background))
    return outputs._replace(boxes=bx.clip(outputs.boxes, *size))


def compare(source: Engine, exported: Engine, images: Sequence[np.ndarray], precision: str) -> Difference:
    """The largest differences on the leading anchors, or for int8 the median ones. Raises past the limits."""
    corners: list[float] = []
    scores: list[float] = []
    for pixels in images:
        wanted, got = _decoded(source, pixels), _decoded(exported, pixels)
        if len(got.boxes) == len(wanted.boxes):
            rows = places = wanted.scores.max(1).argsort()[-LEADING:]
        else:  # the stock op gave a short list, best first: each must be some anchor's
            places = np.arange(min(len(got.boxes), LEADING))
            rows = abs(got.boxes[places, None] - wanted.boxes).max(-1).argmin(1)
        labels = got.scores[places].argmax(1)
        corners += np.abs(got.boxes[places] - wanted.boxes[rows]).max(1).tolist()
        scores += abs(got.scores[places, labels] - wanted.scores[rows, labels]).tolist()
    percentile, limit = 50 if precision == "int8" else 100, LIMITS[precision]
    difference = Difference(*(float(np.percentile(values or 0, percentile)) for values in (corners, scores)))
    if not (difference.pixels <= limit.pixels and difference.score <= limit.score):
        raise ModelError(
            f"The {precision} export differs from its model by {difference.pixels:.1f} px and {difference.score:.3f} "
            "in score, so it was not written. Calibrate on images like the real ones, or export in float32."
        )
    return difference
