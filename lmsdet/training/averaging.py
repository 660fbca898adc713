"""A running average of the weights, which scores better than those of any one step."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import keras
import numpy as np

Weights = dict[str, np.ndarray]  # by "layer/weight"

POWER = 16  # step t counts as t^15, so the average is mostly of the last tenth of a run of any length
STEPS_APART = 4  # reading every weight at every step would slow a small model


def read_weights(model: keras.Model) -> Weights:
    return {key: np.array(variable.numpy()) for key, variable in model.named_weights.items()}


def assign_weights(model: keras.Model, weights: Mapping[str, np.ndarray]) -> None:
    for key, variable in model.named_weights.items():
        variable.assign(weights[key])


@dataclass
class WeightAverage:
    """Batch norms' statistics are averaged too, which Keras's `use_ema` leaves out.

    Of the `steps` that have been made, the first `averaged` are in `weights`.
    """

    weights: Weights = field(default_factory=dict)
    steps: int = 0
    averaged: int = 0

    def update(self, latest: Weights) -> None:
        share = np.float32(1 - (self.averaged / self.steps) ** POWER)
        earlier = self.weights or latest
        self.weights = {key: earlier[key] + share * (values - earlier[key]) for key, values in latest.items()}
        self.averaged = self.steps
