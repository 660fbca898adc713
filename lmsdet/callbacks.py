"""Keras callbacks for users' own `fit` calls."""

from typing import Any

import keras

from lmsdet.core.errors import ModelError
from lmsdet.model import DetectionModel
from lmsdet.pruning.cut import prune_once


class L1Pruning(keras.callbacks.Callback):
    """Ranks the kernels by L1 norm when a fit ends, and offers the slimmer model as `next_model`.

    A model can't change shape during its own fit, so fit `next_model` next. `ratio` is as for `prune_once`.
    """

    def __init__(self, ratio: float | None = None) -> None:
        super().__init__()
        self.ratio = ratio
        self._next: DetectionModel | None = None

    def on_train_end(self, logs: dict[str, Any] | None = None) -> None:
        self._next = prune_once(self.model, self.ratio)

    @property
    def next_model(self) -> DetectionModel:
        if self._next is None:
            raise ModelError("There is no next model yet. Pass this callback to fit, and let the fit end.")
        return self._next
