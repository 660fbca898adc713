"""Sparsity: single weights are made 0, a few at a time, while the model learns to do without them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import keras
import numpy as np

from lmsdet.core.class_names import match_names
from lmsdet.core.errors import DatasetError
from lmsdet.data.dataset import Dataset
from lmsdet.model import DetectionModel
from lmsdet.networks.architectures import find_architecture
from lmsdet.training.recipe import PRUNED_BOOST, Recipe

RAMP = 0.5  # the share of the steps over which weights go; the rest only recover
STEPS_APART = 5
GENTLE = 0.3  # of the usual learning rate


def sparse(model: DetectionModel, data: Dataset, share: float, steps: int) -> DetectionModel:
    """A copy, fine-tuned on `data`, in which that `share` of the inner convolutions' weights is 0."""
    places = match_names(data.classes, model.spec.classes)
    if not places:
        raise DatasetError("Sparsity fine-tunes the model, and this dataset has none of its classes. Give its own.")
    data = data.pick(places).rename({name: model.spec.classes[place] for name, place in places.items()})
    copy, table = model.adapted(size=model.spec.size), find_architecture(model.spec.architecture)
    recipe = Recipe(
        GENTLE * table.rate, PRUNED_BOOST * table.backbone.rate / 2, freeze="nothing", backbone_statistics=True
    )
    masks = _Masks(inner_kernels(copy), share, steps)
    copy.fit(data, steps_per_epoch=steps, recipe=recipe, callbacks=[masks], verbose=0)
    copy.spec = model.spec
    return copy


def inner_kernels(model: DetectionModel) -> list[keras.Variable]:
    """The first layer, the heads and depthwise layers hold few weights, and need them all."""
    convolutions = [layer for layer in model.layers if isinstance(layer, keras.layers.Conv2D)]
    return [layer.kernel for layer in convolutions[1:] if not layer.name.endswith(("_offsets", "_logits"))]


def importance(kernel: np.ndarray) -> np.ndarray:
    """Each weight's square over the sum of those that are no smaller (LAMP), which compares across layers."""
    squares = np.square(kernel, dtype=float).ravel()
    order = np.argsort(squares)
    squares[order] /= np.cumsum(squares[order][::-1])[::-1]
    return squares.reshape(kernel.shape)


class _Masks(keras.callbacks.Callback):
    """The optimiser applies the masks, as constraints."""

    def __init__(self, kernels: Sequence[keras.Variable], share: float, steps: int) -> None:
        super().__init__()
        self.kernels, self.share, self.last_step = kernels, share, int(RAMP * steps)
        self.masks = [keras.Variable("ones", kernel.shape, trainable=False) for kernel in kernels]
        for kernel, mask in zip(kernels, self.masks, strict=True):
            kernel.constraint = partial(keras.ops.multiply, mask)

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if batch > self.last_step or (self.last_step - batch) % STEPS_APART:
            return
        share = self.share * (1 - (1 - (batch + 1) / (self.last_step + 1)) ** 3)  # quickly at first
        scores = [importance(kernel.numpy()) for kernel in self.kernels]
        least = np.quantile(np.concatenate(scores, axis=None), share)
        for mask, score in zip(self.masks, scores, strict=True):
            mask.assign(score > least)

    def on_train_end(self, logs: Any = None) -> None:
        for kernel, mask in zip(self.kernels, self.masks, strict=True):
            kernel.assign(kernel * mask)  # the average still holds traces
            kernel.constraint = None
