"""Heads: from feature maps to offsets and class logits for every anchor."""

import math
from collections.abc import Callable, Sequence

import keras
import numpy as np
from keras import layers

from lmsdet.core.boxes import Tensor
from lmsdet.core.class_names import match_names
from lmsdet.core.spec import ModelSpec
from lmsdet.networks.blocks import Builder
from lmsdet.networks.necks import PYRAMID_WIDTH, Tap

# What stands between a map and its two output convolutions: (for offsets, for logits, their kernel size)
Tower = Callable[[Builder, Tap], tuple[Tensor, Tensor, int]]

PRIOR = 0.01  # an untrained class's score, so that the many background anchors don't swamp the first steps
SILENT = -20.0  # a logit


def separable_tower(b: Builder, tap: Tap) -> tuple[Tensor, Tensor, int]:
    x = b.separable(tap.features, f"{tap.name}_tower", PYRAMID_WIDTH, 5)
    return x, x, 1


def lite_tower(b: Builder, tap: Tap) -> tuple[Tensor, Tensor, int]:
    return b.depthwise(tap.features, f"{tap.name}_where", 3), b.depthwise(tap.features, f"{tap.name}_what", 3), 1


def plain_tower(b: Builder, tap: Tap) -> tuple[Tensor, Tensor, int]:
    return tap.features, tap.features, 3


def predict(b: Builder, taps: Sequence[Tap], tower: Tower, spec: ModelSpec) -> dict[str, Tensor]:
    """`offsets` (B, A, 4) and `logits` (B, A, background + classes), in the order of `anchor_grid`."""
    logit = math.log(PRIOR / (1 - PRIOR))
    biases = {"offsets": [0.0] * 4, "logits": [0.0] * spec.background + [logit] * len(spec.classes)}
    parts: dict[str, list[Tensor]] = {key: [] for key in biases}
    for tap in taps:
        *features, kernel = tower(b, tap)
        for x, (key, bias) in zip(features, biases.items(), strict=True):
            name, start = f"{tap.name}_{key}", np.tile(bias, len(tap.sides))
            y = layers.Conv2D(
                len(start), kernel, padding="same", name=name,
                kernel_initializer=keras.initializers.RandomNormal(stddev=0.01),
                bias_initializer=keras.initializers.Constant(start.tolist()),
            )(x)  # fmt: skip
            parts[key].append(layers.Reshape((-1, len(bias)), name=f"{name}_rows")(y))
    return {key: layers.Concatenate(axis=1, name=key)(rows) for key, rows in parts.items()}


def carry_classes(old: layers.Conv2D, old_spec: ModelSpec, new: layers.Conv2D, new_spec: ModelSpec) -> None:
    """Copy into a fresh `new` logits layer what `old` knows of the classes that they share, in any letter case."""
    known = match_names(new_spec.classes, old_spec.classes)
    pairs = {new_spec.background + new_spec.classes.index(name): old_spec.background + i for name, i in known.items()}
    if old_spec.background and new_spec.background:
        pairs[0] = 0
    weights = new.get_weights()
    for source, target in zip(old.get_weights(), weights, strict=True):
        source = source.reshape(*source.shape[:-1], -1, old_spec.background + len(old_spec.classes))
        target = target.reshape(*source.shape[:-1], -1)  # a view, with an axis for a cell's anchors
        for to, origin in pairs.items():
            target[..., to] = source[..., origin]
    new.set_weights(weights)


def silence_classes(layer: layers.Conv2D, spec: ModelSpec, names: Sequence[str]) -> None:
    """Make a logits layer never find these classes."""
    channels = spec.background + len(spec.classes)
    silent = np.isin(np.arange(layer.filters) % channels - spec.background, [spec.classes.index(n) for n in names])
    kernel, bias = layer.get_weights()
    layer.set_weights([np.where(silent, 0, kernel), np.where(silent, SILENT, bias)])
