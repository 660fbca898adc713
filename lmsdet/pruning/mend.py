"""Mending a freshly pruned model from a few pictures, before any fine-tuning.

Neighbouring channels are much alike, so a dropped one is nearly a weighted sum of those that stay. Least squares
finds that sum, and each convolution that read the dropped channel reads the sum instead.
"""

from collections.abc import Iterable, Mapping

import keras
import numpy as np
from keras import ops

from lmsdet.core.boxes import Tensor
from lmsdet.model import DetectionModel
from lmsdet.networks.forward import forward
from lmsdet.pruning.cut import kept_channels, kernel_axes
from lmsdet.pruning.groups import PRODUCERS, find_channels

RIDGE = 0.01  # of the channels' mean variance; the last maps have few cells, and so few samples
CELLS = 4096  # of a batch's map, at most


def _moments(model: DetectionModel, names: set[str], batches: Iterable[np.ndarray]) -> dict[str, np.ndarray]:
    """For each named layer, the mean of x x' over its output's cells, where x is a cell's channels and then a 1."""
    sums: dict[str, np.ndarray] = {}

    def add(layer: keras.Layer, y: Tensor) -> Tensor:
        if layer.name in names:
            cells = ops.convert_to_numpy(y).reshape(-1, y.shape[-1])
            cells = cells[np.random.default_rng(0).permutation(len(cells))[:CELLS]]
            cells = np.column_stack([cells, np.ones(len(cells))])
            sums[layer.name] = sums.get(layer.name, 0) + cells.T @ cells
        return y

    for pixels in batches:
        forward(model, ops.cast(pixels, "float32"), after=add)
    return {name: total / total[-1, -1] for name, total in sums.items()}


def mend(
    slim: DetectionModel, model: DetectionModel, kept: Mapping[str, np.ndarray], batches: Iterable[np.ndarray]
) -> None:
    """Change `slim`, which is `model` with only the `kept` kernels, to give more nearly what `model` gives."""
    channels, feeds = kept_channels(model, kept), find_channels(model).feeds
    readers = [layer for layer in model.layers if isinstance(layer, PRODUCERS)]
    readers = [layer for layer in readers if len(channels[feeds[layer.name]]) < layer.input.shape[-1]]
    moments = _moments(model, {feeds[layer.name] for layer in readers}, batches)
    for layer in readers:
        moment, stay = moments[feeds[layer.name]], channels[feeds[layer.name]]
        mean, gone = moment[-1, :-1], np.setdiff1d(np.arange(len(moment) - 1), stay)
        covariance = moment[:-1, :-1] - np.outer(mean, mean)
        ridge = np.eye(len(stay)) * (RIDGE * covariance.diagonal().mean() + 1e-12)
        shares = np.linalg.solve(covariance[np.ix_(stay, stay)] + ridge, covariance[np.ix_(stay, gone)])

        axes, target = kernel_axes(layer), slim.get_layer(layer.name)
        lost = np.moveaxis(layer.kernel.numpy(), axes, (2, 3))[:, :, gone][..., channels[layer.name]]
        target.kernel.assign_add(np.moveaxis(shares @ lost, (2, 3), axes).astype(np.float32))
        shift = (mean[gone] - mean[stay] @ shares) @ lost.sum((0, 1))
        if isinstance(layer, keras.layers.Conv2DTranspose):  # an output cell gets only some of its taps
            shift /= np.prod(layer.strides)
        if layer.use_bias:
            target.bias.assign_add(shift.astype(np.float32))
        else:
            slim.get_layer(f"{layer.name}_norm").moving_mean.assign_sub(shift.astype(np.float32))
