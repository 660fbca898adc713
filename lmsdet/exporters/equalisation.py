"""Cross-layer equalisation: evening out the channels of each activation, which in int8 all share one range.

One channel can be 100 times as wide as another, which then gets only a few of the 256 levels. To scale a channel in
the batch norm that makes it, and divide the kernels that read it by as much, changes no output.
"""

from collections import defaultdict
from dataclasses import dataclass, field

import keras
import numpy as np
from keras import layers

from lmsdet.core.boxes import TINY
from lmsdet.exporters.calibration import MOVERS

DEVIATIONS = 4  # from its mean, that a channel is taken to reach
MOST_SCALE = 32


@dataclass(eq=False)
class _Activation:
    """Tensors that must be scaled alike: those that are added, and what ReLUs and `MOVERS` make of them."""

    norms: list[layers.BatchNormalization] = field(default_factory=list)
    readers: list[keras.Layer] = field(default_factory=list)
    scalable: bool = False


def equalised(model: keras.Model) -> keras.Model:
    """A copy with the same outputs."""
    model = model.adapted()
    for activation in _scalable_activations(model):
        scales = _scales(activation)
        for norm in activation.norms:
            norm.gamma.assign(norm.gamma.numpy() * scales)
            norm.beta.assign(norm.beta.numpy() * scales)
        for reader in activation.readers:
            reader.kernel.assign(reader.kernel.numpy() / scales[:, None])
    return model


def _scalable_activations(model: keras.Model) -> list[_Activation]:
    by_tensor: dict[int, _Activation] = defaultdict(_Activation)
    for layer in model.layers[1:]:
        inputs = list(dict.fromkeys(by_tensor[id(tensor)] for tensor in keras.tree.flatten(layer.input)))
        if isinstance(layer, layers.BatchNormalization):
            by_tensor[id(layer.output)] = _Activation([layer], scalable=True)
        elif isinstance(layer, layers.Conv2D | layers.DepthwiseConv2D):
            inputs[0].readers.append(layer)
        elif _keeps_scale(layer):
            joined = _joined(inputs)
            by_tensor.update({key: joined for key, each in by_tensor.items() if each in inputs})
            by_tensor[id(layer.output)] = joined
        else:
            for each in inputs:
                each.scalable = False
    return [each for each in dict.fromkeys(by_tensor.values()) if each.scalable]


def _keeps_scale(layer: keras.Layer) -> bool:
    """Whether twice its input gives twice its output."""
    return layer.max_value is None if isinstance(layer, layers.ReLU) else isinstance(layer, (layers.Add, *MOVERS))


def _joined(parts: list[_Activation]) -> _Activation:
    norms = [norm for part in parts for norm in part.norms]
    readers = [reader for part in parts for reader in part.readers]
    return _Activation(norms, readers, all(part.scalable for part in parts))


def _scales(activation: _Activation) -> np.ndarray:
    """A kernel's weights share one range too, so go halfway between even channels and even weights."""
    mean = np.sum([norm.beta.numpy() for norm in activation.norms], axis=0)
    deviation = np.linalg.norm([norm.gamma.numpy() for norm in activation.norms], axis=0)
    reach = _shares(np.abs(mean) + DEVIATIONS * deviation)
    kernels = [np.abs(reader.kernel.numpy()) for reader in activation.readers if isinstance(reader, layers.Conv2D)]
    if not kernels:  # a depthwise kernel reads one channel, and so loses nothing
        return 1 / reach
    weight = np.max([(kernel / (kernel.max((0, 1, 2)) + TINY)).max((0, 1, 3)) for kernel in kernels], axis=0)
    return np.sqrt(_shares(weight) / reach)


def _shares(values: np.ndarray) -> np.ndarray:
    """Of the greatest."""
    return np.maximum(values / (values.max() + TINY), 1 / MOST_SCALE)
