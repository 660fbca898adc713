"""Quantisation-aware fine-tuning with tensorflow-model-optimization: python keras2_clone.py FOLDER

That library takes only `tf_keras` models and changes the process on import, so this file runs as a child
process. It builds a Keras 2 clone from the layer configs in FOLDER, and teaches it to give the float model's outputs.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_model_optimization as tfmot
import tf_keras

quantisation = tfmot.quantization.keras
Job = dict[str, Any]

BATCH = 8
RATE = 2e-4  # as a share of a channel's typical weight


class KernelQuantiser(tfmot.quantization.keras.quantizers.Quantizer):
    """TFLite's rule: a symmetric scale for each output channel. The library's gives a depthwise kernel just one."""

    def __init__(self, axes: tuple[int, ...]) -> None:
        self.axes = axes

    def build(self, tensor_shape: Any, name: str, layer: Any) -> dict[str, Any]:
        return {}

    def __call__(self, inputs: Any, training: bool, weights: Any, **kwargs: Any) -> Any:
        step = tf.maximum(tf.reduce_max(abs(inputs), self.axes, keepdims=True), 1e-12) / 127
        return inputs + tf.stop_gradient(tf.round(inputs / step) * step - inputs)

    def get_config(self) -> dict[str, Any]:
        return {"axes": self.axes}


class Int8(tfmot.quantization.keras.QuantizeConfig):
    """Quantises a layer's kernel if it has one, and its output if it has a range."""

    def __init__(self, limits: list[float] | None) -> None:
        self.limits = limits

    def get_weights_and_quantizers(self, layer: Any) -> list[Any]:
        axes = {"Conv2D": (0, 1, 2), "DepthwiseConv2D": (0, 1, 3), "Conv2DTranspose": (0, 1, 3)}.get(
            type(layer).__name__
        )
        return [(getattr(layer, kernel_name(layer)), KernelQuantiser(axes))] if axes else []

    def set_quantize_weights(self, layer: Any, quantize_weights: list[Any]) -> None:
        for kernel in quantize_weights:
            setattr(layer, kernel_name(layer), kernel)

    def get_activations_and_quantizers(self, layer: Any) -> list[Any]:
        return []

    def set_quantize_activations(self, layer: Any, quantize_activations: list[Any]) -> None:
        """Activations are layers of their own here."""

    def get_output_quantizers(self, layer: Any) -> list[Any]:
        return [quantisation.quantizers.FixedQuantizer(8, *self.limits, narrow_range=False)] if self.limits else []

    def get_config(self) -> dict[str, Any]:
        return {"limits": self.limits}


def kernel_name(layer: Any) -> str:
    return "depthwise_kernel" if isinstance(layer, tf_keras.layers.DepthwiseConv2D) else "kernel"


def build(job: Job, weights: dict[str, np.ndarray], quantised: bool) -> tuple[Any, dict[str, Any]]:
    """The clone, and its variables by the keys of `weights`."""
    tensors = {"image": tf_keras.Input(job["shape"])}
    variables: dict[str, Any] = {}
    for name, kind, config, sources in job["layers"]:
        inputs = [tensors[source] for source in sources]
        if kind == "L2Norm":
            layer = tf_keras.layers.Lambda(
                lambda x, scale=weights[f"{name}/scale"]: tf.math.l2_normalize(x, -1) * scale
            )
        else:
            layer = getattr(tf_keras.layers, kind)(**config)
        if f"{name}/kernel" in weights:
            with tf.name_scope(name):
                layer.build(inputs[0].shape)
            variables |= {f"{name}/kernel": getattr(layer, kernel_name(layer)), f"{name}/bias": layer.bias}
        if quantised:
            layer = quantisation.QuantizeWrapperV2(layer, Int8(job["ranges"].get(name)))
        tensors[name] = layer(inputs if len(inputs) > 1 else inputs[0])
    for key, variable in variables.items():
        variable.assign(weights[key])
    return tf_keras.Model(tensors["image"], [tensors["offsets"], tensors["logits"]]), variables


def teach(job: Job, weights: dict[str, np.ndarray], images: np.ndarray) -> dict[str, np.ndarray]:
    teacher, _ = build(job, weights, quantised=False)
    student, variables = build(job, weights, quantised=True)
    optimiser = tf_keras.optimizers.Adam(tf_keras.optimizers.schedules.CosineDecay(RATE, job["steps"]))
    # A folded kernel's channels differ widely in size, so each step is made relative to its own channel's.
    sizes = [relative_step(weights[key]) for key in variables]
    learnt = list(variables.values())
    steps = [tf.Variable(tf.zeros_like(variable)) for variable in learnt]

    def scores(logits: Any) -> Any:
        return tf.nn.softmax(logits)[..., 1:] if job["background"] else tf.sigmoid(logits)

    @tf.function
    def step(batch: Any) -> None:
        offsets, logits = teacher(batch)
        wanted = scores(logits)
        with tf.GradientTape() as tape:
            got_offsets, got_logits = student(batch, training=True)
            moved = 0.1 * (got_offsets - offsets) * tf.reduce_max(wanted, -1, keepdims=True)
            loss = tf.reduce_sum(tf.square(scores(got_logits) - wanted)) + tf.reduce_sum(tf.square(moved))
        optimiser.apply_gradients(zip(tape.gradient(loss, learnt), steps, strict=True))
        for variable, change, size in zip(learnt, steps, sizes, strict=True):
            variable.assign_add(change * size)
            change.assign(tf.zeros_like(change))

    rng = np.random.default_rng(0)
    for _ in range(job["steps"]):
        batch = images[rng.integers(len(images), size=BATCH)]
        step(tf.constant(batch[:, :, :: rng.choice([1, -1])], tf.float32))
    return weights | {key: variable.numpy() for key, variable in variables.items()}


def relative_step(weight: np.ndarray) -> np.ndarray:
    """What to multiply Adam's step by. A weight that sparsity has made 0 stays 0."""
    if weight.ndim == 1:
        return np.ones_like(weight)
    size = np.sqrt(np.square(weight).mean((0, 1, 3) if weight.shape[3] == 1 else (0, 1, 2), keepdims=True))
    return (size * (weight != 0)).astype(np.float32)


def main(folder: Path) -> None:
    job, weights = json.loads((folder / "job.json").read_bytes()), dict(np.load(folder / "weights.npz"))
    images = np.load(folder / "images.npy", mmap_mode="r")
    np.savez(folder / "tuned.npz", allow_pickle=False, **teach(job, weights, images))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
