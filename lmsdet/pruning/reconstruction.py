"""Reconstructing a freshly pruned model from a few images, before any fine-tuning.

Neighbouring channels are much alike, so a dropped one is nearly a weighted sum of those that stay. Least squares
finds that sum, and each convolution that read the dropped channel reads the sum instead.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import keras
import numpy as np
from keras import ops

from lmsdet.core.boxes import Tensor
from lmsdet.model import DetectionModel
from lmsdet.networks.forward import forward
from lmsdet.pruning.cut import kept_channels, kernel_axes
from lmsdet.pruning.groups import PRODUCERS, find_channels

RIDGE = 0.01  # of the channels' mean variance; the last maps have few cells, and so few samples
CELLS = 2048  # of a batch's map, at most

Moments = Mapping[str, np.ndarray]


class StandIn(NamedTuple):
    """A map's channels `gone` are about its channels `stay` @ `shares` + `shift`."""

    stay: np.ndarray
    gone: np.ndarray
    shares: np.ndarray
    shift: np.ndarray


def measure_moments(model: DetectionModel, batches: Iterable[np.ndarray]) -> Moments:
    """For each layer that a convolution reads: the mean of x x', where x is a cell's channels and then a 1."""
    feeds = find_channels(model).feeds
    read = {feeds[layer.name] for layer in model.layers if isinstance(layer, PRODUCERS)}
    sums: dict[str, np.ndarray] = {}

    def add(layer: keras.Layer, y: Tensor) -> Tensor:
        if layer.name in read:
            cells = ops.convert_to_numpy(y).reshape(-1, y.shape[-1])
            cells = cells[np.random.default_rng(0).permutation(len(cells))[:CELLS]]
            cells = np.column_stack([cells, np.ones(len(cells))])
            sums[layer.name] = sums.get(layer.name, 0) + cells.T @ cells
        return y

    for pixels in batches:
        forward(model, ops.cast(pixels, "float32"), after=add)
    return {name: total / total[-1, -1] for name, total in sums.items()}


def stand_ins(moments: Moments, channels: Mapping[str, np.ndarray]) -> dict[str, StandIn]:
    """For each measured layer that keeps only some of its `channels`."""
    found = {}
    for name, moment in moments.items():
        mean, stay = moment[-1, :-1], channels[name]
        if len(gone := np.setdiff1d(np.arange(len(mean)), stay)):
            covariance = moment[:-1, :-1] - np.outer(mean, mean)
            ridge = np.eye(len(stay)) * (RIDGE * covariance.diagonal().mean() + 1e-12)
            shares = np.linalg.solve(covariance[np.ix_(stay, stay)] + ridge, covariance[np.ix_(stay, gone)])
            shift = mean[gone] - mean[stay] @ shares
            found[name] = StandIn(stay, gone, shares.astype(np.float32), shift.astype(np.float32))
    return found


def reconstruct(slim: DetectionModel, model: DetectionModel, kept: Mapping[str, np.ndarray], moments: Moments) -> None:
    """Change `slim`, which is `model` with only the `kept` kernels, to give more nearly what `model` gives."""
    channels, feeds = kept_channels(model, kept), find_channels(model).feeds
    found = stand_ins(moments, channels)
    for layer in model.layers:
        if not isinstance(layer, PRODUCERS) or feeds[layer.name] not in found:
            continue
        _, gone, shares, shift = found[feeds[layer.name]]
        axes, target = kernel_axes(layer), slim.get_layer(layer.name)
        lost = np.moveaxis(layer.kernel.numpy(), axes, (2, 3))[:, :, gone][..., channels[layer.name]]
        target.kernel.assign_add(np.moveaxis(shares @ lost, (2, 3), axes))
        shift = shift @ lost.sum((0, 1))
        if isinstance(layer, keras.layers.Conv2DTranspose):  # an output cell gets only some of its taps
            shift /= np.prod(layer.strides)
        if layer.use_bias:
            target.bias.assign_add(shift)
        else:
            slim.get_layer(f"{layer.name}_norm").moving_mean.assign_sub(shift)
