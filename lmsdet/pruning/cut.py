"""One round of pruning: rank the kernels, then rebuild the model with those that stay."""

from collections.abc import Mapping
from dataclasses import replace

import keras
import numpy as np
from keras import layers

from lmsdet.model import DetectionModel
from lmsdet.pruning.groups import PRODUCERS, find_channels
from lmsdet.pruning.schedule import next_width


def kernel_axes(layer: keras.Layer) -> tuple[int, int]:
    """Of a convolution's kernel: (inputs, outputs). A transposed one has them the other way round."""
    return (3, 2) if isinstance(layer, layers.Conv2DTranspose) else (2, 3)


def l1_norms(layer: keras.Layer) -> np.ndarray:
    """The sum of absolute weights of each of a convolution's kernels."""
    return np.abs(layer.kernel.numpy()).sum((0, 1, kernel_axes(layer)[0]))


def choose_kernels(model: DetectionModel, ratio: float | None = None) -> dict[str, np.ndarray]:
    """For each prunable layer, the rising indices of the kernels with the largest L1 norms, summed over its group."""
    kept = {}
    for group in find_channels(model).groups:
        norms = np.sum([l1_norms(model.get_layer(name)) for name in group], axis=0)
        best = np.argsort(-norms, kind="stable")[: next_width(model.spec, group[0], ratio)]
        kept.update(dict.fromkeys(group, np.sort(best)))
    return kept


def kept_channels(model: DetectionModel, kept: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """For every layer, the indices of the output channels that stay with the `kept` kernels."""
    channels = {}
    for name, makers in find_channels(model).layouts.items():
        parts, offset = [], 0
        for maker in makers:
            width = model.get_layer(maker).output.shape[-1]
            parts.append(offset + kept.get(maker, np.arange(width)))
            offset += width
        channels[name] = np.concatenate(parts)
    return channels


def rebuild(model: DetectionModel, kept: Mapping[str, np.ndarray]) -> DetectionModel:
    """A new model with only the `kept` kernels, and only the weights elsewhere that read them."""
    widths = {**model.spec.widths, **{name: len(indices) for name, indices in kept.items()}}
    rounds = model.spec.pruning_round + (widths != model.spec.widths)
    slim = DetectionModel(replace(model.spec, widths=widths, pruning_round=rounds))
    channels, feeds = kept_channels(model, kept), find_channels(model).feeds
    for layer in model.layers:
        if not layer.weights:
            continue
        weights = []
        for weight in layer.get_weights():
            if weight.ndim == 1:
                weight = weight[channels[layer.name]]
            elif isinstance(layer, PRODUCERS):
                inputs, outputs = kernel_axes(layer)
                weight = weight.take(channels[feeds[layer.name]], inputs).take(channels[layer.name], outputs)
            else:  # depthwise: (height, width, channels, 1)
                weight = weight.take(channels[layer.name], 2)
            weights.append(weight)
        slim.get_layer(layer.name).set_weights(weights)
    return slim


def prune_once(model: DetectionModel, ratio: float | None = None) -> DetectionModel:
    """One round of L1 pruning: a new, slimmer model, not yet fine-tuned.

    `ratio` is the share of each layer's kernels to drop: by default the paper's schedule for the VGG models,
    and a fifth for the others.
    """
    return rebuild(model, choose_kernels(model, ratio))
