"""The one layer that Keras lacks."""

import keras
from keras import ops

from lmsdet.core.boxes import Tensor

FIRST_SCALE = 20.0  # SSD's


@keras.saving.register_keras_serializable("lmsdet")
class L2Norm(keras.Layer):
    """Brings each cell's channels to length 1, then scales each channel by a learnt factor."""

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.scale = self.add_weight(input_shape[-1:], keras.initializers.Constant(FIRST_SCALE), name="scale")

    def call(self, inputs: Tensor) -> Tensor:
        squares = ops.sum(ops.square(ops.cast(inputs, "float32")), axis=-1, keepdims=True)
        return inputs * ops.cast(ops.rsqrt(ops.maximum(squares, 1e-12)), inputs.dtype) * self.scale
