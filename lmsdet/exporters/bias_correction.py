"""Bias correction: rounding a kernel to int8 shifts the mean of its output, and its bias can shift that back."""

from collections.abc import Mapping

import keras
import numpy as np
from keras import layers

from lmsdet.core.boxes import TINY

GREATEST_WEIGHT = 127


def correct_biases(model: keras.Model, means: Mapping[str, np.ndarray]) -> None:
    """`means` has the mean of each input channel, by the name of a convolution."""
    for name, mean in means.items():
        conv = model.get_layer(name)
        kernel = conv.kernel.numpy()
        summed = (0, 1, 3) if isinstance(conv, layers.DepthwiseConv2D) else (0, 1, 2)
        step = np.abs(kernel).max(summed, keepdims=True) / GREATEST_WEIGHT + TINY  # LiteRT has one for each output
        error = np.round(kernel / step) * step - kernel
        shift = (error * mean[:, None]).sum(summed)
        if conv.use_bias:
            conv.bias.assign_sub(shift)
        else:
            model.get_layer(f"{name}_norm").moving_mean.assign_add(shift)
