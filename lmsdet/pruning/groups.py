"""Which channels must go together, read from the Keras graph."""

from typing import NamedTuple

import keras
from keras import layers

PRODUCERS = (layers.Conv2D, layers.Conv2DTranspose)


class Channels(NamedTuple):
    """`groups` are the prunable sets of convolutions whose outputs are added, and so must keep the same kernels.

    `layouts` gives each layer's output channels, in order, as the names of the layers that made them.
    """

    groups: list[tuple[str, ...]]
    layouts: dict[str, tuple[str, ...]]
    feeds: dict[str, str]  # the layer that each layer reads first


def find_channels(model: keras.Model) -> Channels:
    names = {id(layer.output): layer.name for layer in model.layers}
    layouts: dict[str, tuple[str, ...]] = {}
    coupled: dict[str, frozenset[str]] = {}
    feeds, fixed = {}, set[str]()
    for layer in model.layers:
        sources = [names[id(tensor)] for tensor in keras.tree.flatten(layer.input)]
        inputs = [layouts[source] for source in sources]
        if isinstance(layer, (*PRODUCERS, layers.InputLayer)):
            layouts[layer.name], coupled[layer.name] = (layer.name,), frozenset([layer.name])
        elif isinstance(layer, layers.Concatenate) and layer.axis == -1:
            layouts[layer.name] = sum(inputs, ())
        else:  # channel for channel: depthwise, norms, ReLU, sums, pooling and the like
            layouts[layer.name] = inputs[0]
        if isinstance(layer, layers.Add):
            for makers in zip(*inputs, strict=True):
                group = frozenset[str]().union(*(coupled[maker] for maker in makers))
                coupled.update(dict.fromkeys(group, group))
        if isinstance(layer, layers.Reshape | layers.InputLayer):  # a head's channels, and the colours, mean something
            fixed.update(layouts[layer.name])
        if sources:
            feeds[layer.name] = sources[0]
    groups = [tuple(sorted(group)) for group in dict.fromkeys(coupled.values()) if not group & fixed]
    return Channels(groups, layouts, feeds)
