"""The forward pass, for training and export alike, with each fixed batch norm folded into its convolution.

The layers stay stock Keras, and the result is theirs. But on a CPU a batch norm costs about as much as the
convolution before it, while scaling that convolution's kernel costs nothing.
"""

from collections.abc import Callable

import keras
from keras import layers, ops

from lmsdet.core.boxes import Tensor

ON_TENSORFLOW = keras.backend.backend() == "tensorflow"
if ON_TENSORFLOW:
    from lmsdet.networks import tensorflow_kernels

Hook = Callable[[layers.Layer, Tensor], Tensor]
Fold = Callable[[layers.Layer, layers.BatchNormalization], tuple[Tensor, Tensor]]


def forward(
    model: keras.Model, image: Tensor, training: bool = False, after: Hook | None = None, fold: Fold | None = None
) -> dict[str, Tensor]:
    """Run a detector's layers. `after` may replace each output; a folded pair shows as its batch norm alone.

    `fold` stands in for `folded_weights`.
    """
    fold = fold or folded_weights
    norms = {id(layer.input): layer for layer in model.layers if isinstance(layer, layers.BatchNormalization)}
    values = {id(model.inputs[0]): image}
    for layer in model.layers:
        if id(layer.output) in values:
            continue
        x = keras.tree.map_structure(lambda tensor: values[id(tensor)], layer.input)
        norm = norms.get(id(layer.output))
        if ON_TENSORFLOW and isinstance(layer, layers.UpSampling2D):
            y = tensorflow_kernels.doubled(x)
        elif ON_TENSORFLOW and isinstance(layer, layers.Rescaling):
            y = tensorflow_kernels.rescaled(layer, x)
        elif norm is None:
            y = layer(x)
        elif training and norm.trainable:
            y = _convolve(layer, x, ops.convert_to_tensor(layer.kernel), training)
            y = tensorflow_kernels.with_batch_statistics(norm, y) if ON_TENSORFLOW else norm(y, training=True)
        else:
            y = _biased(layer, x, *fold(layer, norm), training)
        last = norm or layer
        values[id(last.output)] = after(last, y) if after else y
    return {name: values[id(tensor)] for name, tensor in model.output.items()}


def folded_weights(conv: keras.Layer, norm: layers.BatchNormalization) -> tuple[Tensor, Tensor]:
    """The kernel and bias of one convolution that does the work of both."""
    scale = norm.gamma * ops.rsqrt(norm.moving_variance + norm.epsilon)
    kernel = conv.kernel * (scale[:, None] if isinstance(conv, layers.DepthwiseConv2D) else scale)
    return kernel, norm.beta - norm.moving_mean * scale


def _biased(conv: keras.Layer, x: Tensor, kernel: Tensor, bias: Tensor, training: bool) -> Tensor:
    y, bias = _convolve(conv, x, kernel, training), ops.cast(bias, x.dtype)
    return tensorflow_kernels.add_bias(y, bias) if ON_TENSORFLOW else y + bias


def _convolve(conv: keras.Layer, x: Tensor, kernel: Tensor, training: bool) -> Tensor:
    kernel = ops.cast(kernel, x.dtype)
    if not isinstance(conv, layers.DepthwiseConv2D):
        return conv.convolution_op(x, kernel)
    if ON_TENSORFLOW and training and conv.trainable:
        return tensorflow_kernels.depthwise_for_training(conv, x, kernel)
    return ops.depthwise_conv(x, kernel, conv.strides, conv.padding)
