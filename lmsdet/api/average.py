"""`average`: one model from several stages or runs of one."""

from typing import Any

import numpy as np

from lmsdet.api.resolver import resolve
from lmsdet.core.errors import ModelError
from lmsdet.model import DetectionModel
from lmsdet.training.averaging import assign_weights, read_weights

SHARED = ("architecture", "classes", "objective", "greyscale", "widths")
KINSHIP = 0.2  # the least cosine between two models' necks; it is about 0 for those that began apart


def average(*models: Any) -> DetectionModel:
    """A new model whose weights are the mean of theirs, at the last one's input size.

    Each is a model, a `.keras` file or a zoo name, and all must have been tuned from one trained model.
    """
    if len(models) < 2:
        raise ModelError("Give two models or more to average.")
    *others, last = (resolve(model).keras_model() for model in models)
    direction = _direction(last)
    for given, other in zip(models, others, strict=False):
        pair = f"{given} and {models[-1]}"
        if differing := [key for key in SHARED if getattr(other.spec, key) != getattr(last.spec, key)]:
            raise ModelError(f"{pair} differ in: {', '.join(differing)}. Average models that were tuned from one.")
        if _direction(other) @ direction < KINSHIP:
            raise ModelError(f"{pair} learnt apart, so their mean would find nothing. Tune one from the other.")
    mean = last.adapted()
    weights = [read_weights(model) for model in (*others, last)]  # by name: the layers' order changes with the size
    assign_weights(mean, {key: np.mean([each[key] for each in weights], axis=0) for key in weights[0]})
    return mean


def _direction(model: DetectionModel) -> np.ndarray:
    """Of its kernels outside the backbone, which even strangers share."""
    own = (layer for layer in model.layers if hasattr(layer, "kernel") and layer.name not in model.backbone_sources)
    kernels = np.concatenate([layer.kernel.numpy().ravel() for layer in sorted(own, key=lambda layer: layer.name)])
    return kernels / np.linalg.norm(kernels)
