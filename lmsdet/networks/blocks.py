"""`Builder`: the blocks that every architecture is made of."""

import math
import random
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from keras import layers

from lmsdet.core.boxes import Tensor

NORM_MOMENTUM = 0.9  # Keras's 0.99 leaves stale statistics after a short fine-tune
NORM_EPSILON = 1e-5  # as the ImageNet weights were trained


class Source(NamedTuple):
    """Where a convolution's ImageNet weights lie in timm's file."""

    conv: str
    norm: str = ""
    start: int = 0  # the first channel, for a layer that holds only a part of timm's
    every: int = 1  # SSD keeps every fourth unit of VGG's dense layers


class Builder:
    """Makes named layers, and records the width and the ImageNet source of each convolution.

    A convolution `name` is followed by `name_norm` and `name_relu`. Stored weights are found by these
    names and by the order of the layers, so neither may change for an architecture that has shipped.
    """

    def __init__(self, widths: Mapping[str, int], ceiling: float | None) -> None:
        self.widths = dict(widths)  # a pruned model's; each layer that is not named takes its table's width
        self.ceiling = ceiling  # 6 for ReLU6, None for plain ReLU
        self.sources: dict[str, Source] = {}

    def conv(
        self, x: Tensor, name: str, filters: int, kernel: int = 1, stride: int = 1, *,
        relu: bool = True, source: Source | None = None,
    ) -> Tensor:  # fmt: skip
        """Convolution, batch norm and ReLU."""
        layer = layers.Conv2D(self.widths.setdefault(name, filters), **_window(name, kernel, stride))
        return self._normalised(x, layer, relu, source)

    def projected_onto(self, x: Tensor, target: Tensor, name: str) -> Tensor:
        """`target` plus a 1 x 1 convolution of `x`. That starts at zero, so trained layers lose nothing to it."""
        layer = layers.Conv2D(self.widths.setdefault(name, target.shape[-1]), **_window(name, 1, 1))
        return layers.Add(name=f"{name}_add")([target, self._normalised(x, layer, False, None, gamma="zeros")])

    def inverted_residual(self, x: Tensor, name: str, expanded: int) -> Tensor:
        """MobileNetV2's block, with a 5 x 5 kernel."""
        y = self.conv(x, f"{name}_expand", expanded)
        y = self.depthwise(y, f"{name}_depthwise", 5)
        return self.projected_onto(y, x, f"{name}_project")

    def depthwise(
        self, x: Tensor, name: str, kernel: int, stride: int = 1, *, relu: bool = True, source: Source | None = None
    ) -> Tensor:
        """Depthwise convolution, batch norm and ReLU."""
        return self._normalised(x, layers.DepthwiseConv2D(**_window(name, kernel, stride)), relu, source)

    def separable(self, x: Tensor, name: str, filters: int, kernel: int, stride: int = 1) -> Tensor:
        """A depthwise convolution, then a 1 x 1 one."""
        return self.conv(self.depthwise(x, f"{name}_depthwise", kernel, stride), name, filters)

    def biased(
        self, x: Tensor, name: str, filters: int, kernel: int, source: Source | None = None, **window: Any
    ) -> Tensor:
        """Convolution with a bias, and ReLU, as in VGG."""
        if source:
            self.sources[name] = source
        options = {"padding": "same", "kernel_initializer": "he_normal", **window}
        x = layers.Conv2D(self.widths.setdefault(name, filters), kernel, name=name, **options)(x)
        return layers.ReLU(name=f"{name}_relu")(x)

    def _normalised(
        self, x: Tensor, layer: layers.Layer, relu: bool, source: Source | None, gamma: str = "ones"
    ) -> Tensor:
        if source:
            self.sources[layer.name] = source
        if layer.padding == "valid":
            x = layers.ZeroPadding2D(layer.kernel_size[0] // 2, name=f"{layer.name}_pad")(x)
        norm = layers.BatchNormalization(
            momentum=NORM_MOMENTUM, epsilon=NORM_EPSILON, gamma_initializer=gamma, name=f"{layer.name}_norm"
        )
        _build_with_numpy(layer, x.shape)
        x = norm(layer(x))
        return layers.ReLU(self.ceiling, name=f"{layer.name}_relu")(x) if relu else x


def _build_with_numpy(conv: layers.Layer, input_shape: tuple[int, ...]) -> None:
    """JAX would compile a random draw for each kernel's shape, 20 s for a model. The layer's config stays stock."""
    setting = "depthwise_initializer" if isinstance(conv, layers.DepthwiseConv2D) else "kernel_initializer"
    stock = getattr(conv, setting)
    setattr(conv, setting, _glorot_uniform)
    conv.build(input_shape)
    setattr(conv, setting, stock)


def _glorot_uniform(shape: tuple[int, ...], dtype: str = "float32") -> np.ndarray:
    height, width, inputs, outputs = shape
    limit = math.sqrt(6 / (height * width * (inputs + outputs)))
    rng = np.random.default_rng(random.getrandbits(64))  # as Keras seeds its own, so `set_random_seed` holds
    return rng.uniform(-limit, limit, shape).astype(dtype)


def _window(name: str, kernel: int, stride: int) -> dict[str, Any]:
    # At stride 2 Keras's "same" pads one side only; the ImageNet weights expect both, so a layer pads first.
    padding = "same" if stride == 1 else "valid"
    return {"kernel_size": kernel, "strides": stride, "padding": padding, "use_bias": False, "name": name}


def crop_like(x: Tensor, other: Tensor, name: str, start: int = 0) -> Tensor:
    """Cut an enlarged map to the height and width of `other`, from cell `start` on. Doubling can overshoot."""
    rows, columns = x.shape[1] - other.shape[1], x.shape[2] - other.shape[2]
    return layers.Cropping2D(((start, rows - start), (start, columns - start)), name=name)(x) if rows or columns else x
