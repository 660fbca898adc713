"""A model as one frozen TensorFlow graph for one image."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from lmsdet.core.boxes import Tensor
from lmsdet.core.images import LUMA
from lmsdet.networks.forward import Hook, folded_weights, forward


def image_signature(model: keras.Model, any_size: bool = False) -> list[tf.TensorSpec]:
    width, height = (None, None) if any_size else model.spec.size
    return [tf.TensorSpec((1, height, width, 3), tf.float32, name="image")]


def colour_mixing(model: keras.Model) -> np.ndarray:
    """(3, 3), from a pixel to the one that the model is to see. So a greyscale model needs no help from its host."""
    return np.tile(LUMA, (3, 1)).T if model.spec.greyscale else np.eye(3)


def folded_constants(conv: keras.Layer, norm: keras.Layer) -> tuple[Tensor, Tensor]:
    """Worked out now, and not in the graph, where each op would take its time to trace."""
    with tf.init_scope():
        kernel, bias = folded_weights(conv, norm)
    return tf.constant(kernel.numpy()), tf.constant(bias.numpy())


def raw_outputs(model: keras.Model, image: Tensor, after: Hook | None = None) -> tuple[Tensor, Tensor]:
    """Offsets, then logits. A tuple keeps its order through conversion; a dict does not."""

    def normalise_by_convolution(layer: keras.Layer, y: Tensor) -> Tensor:
        """This holds nothing of the input's size, and is faster than broadcasting over three channels."""
        if not isinstance(layer, keras.layers.Rescaling):
            return y
        kernel = np.float32(colour_mixing(model) * layer.scale)[None, None]
        return tf.nn.bias_add(tf.nn.conv2d(image, kernel, 1, "VALID"), np.float32(layer.offset))

    outputs = forward(model, image, after=after or normalise_by_convolution, fold=folded_constants)
    return tf.identity(outputs["offsets"], "offsets"), tf.identity(outputs["logits"], "logits")


def probabilities(model: keras.Model, logits: Tensor) -> Tensor:
    """`class_scores`, inside a graph."""
    return tf.nn.softmax(logits)[..., 1:] if model.spec.background else tf.sigmoid(logits)


def frozen(model: keras.Model, function: Callable[[Tensor], Any]) -> Any:
    """`function` of a float image (1, height, width, 3), traced, with the weights as constants."""
    traced = tf.function(function, autograph=False).get_concrete_function(*image_signature(model))
    return convert_variables_to_constants_v2(traced)
