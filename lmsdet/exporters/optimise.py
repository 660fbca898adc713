"""The parent's side of `keras2_clone.py`: it hands over the folded model, and takes back tuned weights."""

import importlib.util
import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers

from lmsdet.core.errors import ModelError
from lmsdet.data.dataset import Dataset
from lmsdet.exporters.calibration import Range, calibration_images
from lmsdet.networks.forward import folded_weights

IMAGES = 512
# The settings that give a layer its function. The rest of a Keras 3 config means nothing to `tf_keras`.
SETTINGS = ("filters", "kernel_size", "strides", "padding", "dilation_rate", "pool_size", "size", "cropping",
            "max_value", "axis", "target_shape", "scale", "offset")  # fmt: skip


def tuned_for_int8(model: keras.Model, data: Dataset, ranges: Mapping[str, Range], steps: int) -> keras.Model:
    """A copy that gives the model's outputs as nearly as it can when it is quantised to `ranges`."""
    if not importlib.util.find_spec("tensorflow_model_optimization"):
        raise ModelError(
            'This needs tensorflow-model-optimization. Install it: pip install ".[optimize]" in lmsdet\'s folder.'
        )
    described, weights = _describe(model)
    job = {"layers": described, "shape": (*model.spec.size[::-1], 3), "background": model.spec.background}
    job |= {"ranges": dict(ranges), "steps": steps}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "job.json").write_text(json.dumps(job))
        np.savez(folder / "weights.npz", allow_pickle=False, **weights)
        np.save(folder / "images.npy", np.stack(calibration_images(model.spec, data, IMAGES)))
        command = [sys.executable, "-P", str(Path(__file__).with_name("keras2_clone.py")), scratch]
        child = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
        if child.returncode:
            raise ModelError(f"Fine-tuning with tensorflow-model-optimization failed:\n{child.stderr[-1500:]}")
        return _with_weights(model, dict(np.load(folder / "tuned.npz")))


def _describe(model: keras.Model) -> tuple[list[tuple[str, str, Any, list[str]]], dict[str, np.ndarray]]:
    """Each layer as (name, class, settings, inputs). A convolution and its batch norm are one, named as the norm."""
    names = {id(layer.output): layer.name for layer in model.layers}
    described: list[Any] = []
    weights: dict[str, np.ndarray] = {}
    for layer in model.layers[1:]:
        name = layer.name
        if isinstance(layer, layers.BatchNormalization):
            _, *convolution = described.pop(
                next(i for i, row in enumerate(described) if row[0] == names[id(layer.input)])
            )
            described.append((name, *convolution))
            kernel, bias = folded_weights(model.get_layer(names[id(layer.input)]), layer)
            weights |= {f"{name}/kernel": kernel.numpy(), f"{name}/bias": bias.numpy()}
            continue
        config = {key: value for key, value in layer.get_config().items() if key in SETTINGS}
        described.append((name, type(layer).__name__, config, [names[id(t)] for t in keras.tree.flatten(layer.input)]))
        if getattr(layer, "use_bias", True):
            weights |= {f"{name}/{weight.name}": weight.numpy() for weight in layer.weights}
    return described, weights


def _with_weights(model: keras.Model, folded: Mapping[str, np.ndarray]) -> keras.Model:
    """A copy whose batch norms only add the folded bias."""
    model = model.adapted()
    for layer in model.layers:
        if f"{layer.name}/kernel" not in folded:
            continue
        kernel, bias = folded[f"{layer.name}/kernel"], folded[f"{layer.name}/bias"]
        if isinstance(layer, layers.BatchNormalization):
            model.get_layer(layer.name.removesuffix("_norm")).set_weights([kernel])
            layer.set_weights([np.ones_like(bias), bias, np.zeros_like(bias), np.full_like(bias, 1 - layer.epsilon)])
        else:
            layer.set_weights([kernel, bias])
    return model
