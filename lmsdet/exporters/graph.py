"""A model as one frozen TensorFlow graph for one picture."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from lmsdet.core.boxes import Tensor
from lmsdet.networks.forward import Hook, forward


def picture_signature(model: keras.Model) -> list[tf.TensorSpec]:
    width, height = model.spec.size
    return [tf.TensorSpec((1, height, width, 3), tf.float32, name="image")]


def raw_outputs(model: keras.Model, image: Tensor, after: Hook | None = None) -> tuple[Tensor, Tensor]:
    """Offsets, then logits. A tuple keeps its order through conversion; a dict does not."""
    outputs = forward(model, image, after=after)
    return tf.identity(outputs["offsets"], "offsets"), tf.identity(outputs["logits"], "logits")


def probabilities(model: keras.Model, logits: Tensor) -> Tensor:
    """`class_scores`, inside a graph."""
    return tf.nn.softmax(logits)[..., 1:] if model.spec.background else tf.sigmoid(logits)


def frozen(model: keras.Model, function: Callable[[Tensor], Any]) -> Any:
    """`function` of a float picture (1, height, width, 3), traced, with the weights as constants."""
    traced = tf.function(function, autograph=False).get_concrete_function(*picture_signature(model))
    return convert_variables_to_constants_v2(traced)
