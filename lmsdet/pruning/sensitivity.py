"""Which layers a round prunes: those that these images need least, for what they cost.

A set of small cells has no use for the deep layers that see whole trains, and much use for the shallow ones.
"""

import math
from collections.abc import Mapping

import keras
import numpy as np
from keras import ops
from tqdm import tqdm

from lmsdet.core.boxes import CENTRE_VARIANCE, Tensor
from lmsdet.model import DetectionModel
from lmsdet.networks.forward import forward
from lmsdet.pruning.cut import choose_kernels, kept_channels
from lmsdet.pruning.groups import PRODUCERS, find_channels
from lmsdet.pruning.reconstruction import Moments, StandIn, stand_ins
from lmsdet.runtime.decoder import class_scores

CUT = 0.4  # of a chosen layer's kernels
SAVING = 0.3  # of the model's cost, in a round

Kept = dict[str, np.ndarray]


def cost(model: DetectionModel, kept: Kept) -> np.ndarray:
    """The kernels' weights and multiply-adds, with only the `kept` kernels."""
    channels, feeds, total = kept_channels(model, kept), find_channels(model).feeds, np.zeros(2)
    for layer in model.layers:
        if hasattr(layer, "kernel"):
            inputs = len(channels[feeds[layer.name]]) if isinstance(layer, PRODUCERS) else 1
            weights = math.prod(layer.kernel_size) * inputs * len(channels[layer.name])
            cells = min(math.prod(tensor.shape[1:3]) for tensor in (layer.input, layer.output))
            total += (weights, weights * cells)
    return total


def _outputs(model: DetectionModel, pixels: Tensor, replaced: Mapping[str, StandIn]) -> tuple[np.ndarray, np.ndarray]:
    def stand_in(layer: keras.Layer, y: Tensor) -> Tensor:
        if layer.name not in replaced:
            return y
        (stay, gone, shares, shift), values = replaced[layer.name], np.array(y)
        values[..., gone] = np.tensordot(values[..., stay], shares, 1) + shift
        return ops.convert_to_tensor(values)

    outputs = forward(model, pixels, after=stand_in)
    return np.array(outputs["offsets"]), class_scores(np.array(outputs["logits"]), model.spec.background)


def cheapest_cuts(model: DetectionModel, moments: Moments, pixels: np.ndarray) -> Kept:
    """Try each group's cut alone, and take those that change the detections least until `SAVING` is reached."""
    candidates, pixels, whole = choose_kernels(model, CUT), ops.cast(pixels, "float32"), cost(model, {})
    offsets, scores = _outputs(model, pixels, {})
    cuts = [{name: candidates[name] for name in group} for group in find_channels(model).groups]

    def saving(kept: Kept) -> float:
        return 1 - float(np.mean(cost(model, kept) / whole))

    def harm(cut: Kept) -> float:
        new_offsets, new_scores = _outputs(model, pixels, stand_ins(moments, kept_channels(model, cut)))
        shifts = (new_offsets - offsets) * CENTRE_VARIANCE * scores.max(-1, keepdims=True)
        return float(np.square(new_scores - scores).sum() + np.square(shifts).sum())

    trials = tqdm(list(filter(saving, cuts)), "Trying cuts", unit=" layers", delay=2, leave=False, disable=None)
    chosen: Kept = {}
    for _, cut in sorted(((harm(cut) / saving(cut), cut) for cut in trials), key=lambda pair: pair[0]):
        if saving(chosen) < SAVING:
            chosen |= cut
    return chosen
