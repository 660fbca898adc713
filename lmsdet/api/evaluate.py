"""`evaluate`: run a model on a dataset, and score it."""

from typing import Any

from lmsdet.api.detector import as_detector
from lmsdet.core.sizes import SizeLike
from lmsdet.data.reading import DatasetLike, as_dataset
from lmsdet.evaluation.report import Report
from lmsdet.evaluation.scoring import score_pipeline


def evaluate(
    model: Any, dataset: DatasetLike, protocol: str = "voc07", tile: bool | None = None, *,
    score: float | None = None, conditions: bool = False, size: SizeLike | None = None, iou: float | None = None,
) -> Report:  # fmt: skip
    """Score a Keras model, a `Detector`, a file or a zoo name on all of `dataset`, matching classes by name.

    `protocol` is `voc07`, `voc12`, `coco` or `kitti`. `score` is the threshold for the counts; mAP does not depend
    on it. `conditions` adds four passes, in synthetic low light, strong light, greyscale and partial occlusion.
    A path gives its test split, or else its validation split. `size` and `iou` are as for `Detector`.
    """
    dataset = as_dataset(dataset, "test", "val")
    return score_pipeline(as_detector(model, size), dataset, protocol, tile, score, iou, conditions)
