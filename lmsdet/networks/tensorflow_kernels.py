"""Faster routes to TensorFlow's CPU kernels than Keras 3 takes. Each gives the stock result."""

from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

from lmsdet.core.boxes import Tensor


def add_bias(x: Tensor, bias: Tensor) -> Tensor:
    """Unlike a plain sum, this fuses with the convolution before it and the ReLU after it."""
    return tf.nn.bias_add(x, bias)


def rescaled(layer: keras.layers.Rescaling, x: Tensor) -> Tensor:
    """By whole rows, as broadcasting over three channels is slow."""
    _, height, width, channels = keras.ops.shape(x)
    scale, offset = (tf.tile(tf.constant(values, x.dtype), [width]) for values in (layer.scale, layer.offset))
    rows = tf.reshape(x, (-1, height, width * channels))
    return tf.reshape(rows * scale + offset, (-1, height, width, channels))


def doubled(x: Tensor) -> Tensor:
    """One resize op, which every runtime has. Keras tiles and reshapes instead, which is slow in LiteRT."""
    _, height, width, _ = keras.ops.shape(x)
    return tf.raw_ops.ResizeNearestNeighbor(images=x, size=[2 * height, 2 * width])


def with_batch_statistics(norm: keras.layers.BatchNormalization, x: Tensor) -> Tensor:
    y, mean, unbiased = tf.compat.v1.nn.fused_batch_norm(x, norm.gamma.value, norm.beta.value, epsilon=norm.epsilon)
    cells = tf.cast(tf.reduce_prod(tf.shape(x)[:3]), tf.float32)
    variance = unbiased * (cells - 1) / cells  # as Keras keeps it
    for moving, latest in ((norm.moving_mean, mean), (norm.moving_variance, variance)):
        moving.assign(norm.momentum * moving + (1 - norm.momentum) * latest)
    return y


def depthwise_for_training(layer: keras.layers.DepthwiseConv2D, x: Tensor, kernel: Tensor) -> Tensor:
    """oneDNN is slow at a depthwise kernel's gradient. Spelling the padding out sends that one op to Eigen."""
    strides, padding = [1, *layer.strides, 1], layer.padding.upper()
    margin = [layer.kernel_size[0] // 2 if padding == "SAME" else 0] * 2

    @tf.custom_gradient
    def convolve(x: Tensor, kernel: Tensor) -> Tensor:
        def gradients(dy: Tensor) -> tuple[Tensor, Tensor]:
            return (
                tf.nn.depthwise_conv2d_backprop_input(tf.shape(x), kernel, dy, strides, padding),
                tf.nn.depthwise_conv2d_backprop_filter(x, kernel.shape, dy, strides, [[0, 0], margin, margin, [0, 0]]),
            )

        return tf.nn.depthwise_conv2d(x, kernel, strides, padding), gradients

    return convolve(x, kernel)


def train_function(model: keras.Model) -> Callable[[tf.data.Iterator], dict[str, Tensor]]:
    """Traced once, for all the shapes that an iterator may give. Keras traces again for each side that changes."""
    return tf.function(lambda batches: model.train_step(next(batches)), autograph=False)


def loss_function(loss: keras.Model, logits: int) -> Callable[..., Tensor]:
    """The `predict_function` of a model from targets, outputs and anchors to a loss. Also traced once for all sizes."""
    outputs = {"offsets": tf.TensorSpec((None, None, 4)), "logits": tf.TensorSpec((None, None, logits))}
    inputs = tf.TensorSpec((None, None, 5)), outputs, tf.TensorSpec((None, 4))
    return tf.function(lambda batches: loss.predict_step(batches[0]), input_signature=[[(inputs,)]], autograph=False)


def adam_step(
    adam: keras.optimizers.Adam,
    variable: tf.Variable,
    moments: Sequence[keras.Variable],
    gradient: Tensor,
    rate: Tensor,
) -> None:
    """One op, where Keras has some forty, each of which takes its time to trace."""
    step = tf.cast(adam.iterations.value, tf.float32) + 1
    mean, square = (moment.value.handle for moment in moments)
    tf.raw_ops.ResourceApplyAdam(
        var=variable.handle, m=mean, v=square, grad=gradient, lr=rate, epsilon=adam.epsilon,
        beta1=adam.beta_1, beta2=adam.beta_2, beta1_power=adam.beta_1**step, beta2_power=adam.beta_2**step,
    )  # fmt: skip
