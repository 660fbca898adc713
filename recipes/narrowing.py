"""Narrow a convolution, and refit the one that reads it so that the network's answers change as little as they can."""

from dataclasses import replace

import click
import numpy as np
import scipy.linalg

import lmsdet
from lmsdet.core.boxes import Tensor
from lmsdet.core.images import to_input
from lmsdet.model import DetectionModel
from lmsdet.networks.forward import forward
from lmsdet.training.averaging import assign_weights, read_weights

IMAGES, CELLS_AN_IMAGE = 100, 500
NARROWED = (("stem", "block2_1", 16), ("block6_1", "pyramid32_lateral", 384))  # a layer, its reader, its new width


def narrowed(model: DetectionModel, name: str, reader: str, width: int, images: np.ndarray) -> DetectionModel:
    """With `width` channels in the layer `name`: those from which least squares best restores the rest on `images`."""
    weights = read_weights(model)
    features = np.concatenate([_activations(model, name, image) for image in images]).astype(float)
    kernel = weights[f"{reader}/kernel"]
    mean = features.mean(axis=0)
    centred = features - mean
    importance = np.sqrt(np.square(kernel).sum(axis=(0, 1, 3)))
    _, order = scipy.linalg.qr(centred * importance, mode="r", pivoting=True)
    kept = np.sort(order[:width])
    restoring = np.linalg.lstsq(centred[:, kept], centred)[0]

    for key in weights:
        if key.startswith((f"{name}/", f"{name}_norm/")):
            weights[key] = weights[key][..., kept]
    weights[f"{reader}/kernel"] = np.einsum("kc,hwco->hwko", restoring, kernel)
    weights[f"{reader}_norm/moving_mean"] -= (mean - mean[kept] @ restoring) @ kernel.sum(axis=(0, 1))
    widths = {**model.spec.widths, name: width}
    narrow = DetectionModel(replace(model.spec, widths=widths, first_widths=widths))
    assign_weights(narrow, weights)
    return narrow


def _activations(model: DetectionModel, name: str, image: np.ndarray) -> np.ndarray:
    """(cells, channels), of some cells of the layer's map."""
    outputs = {}

    def keep(layer: Tensor, output: Tensor) -> Tensor:
        outputs[layer.name] = output
        return output

    forward(model, image[None].astype(np.float32), after=keep)
    cells = np.asarray(outputs[f"{name}_relu"]).reshape(-1, model.spec.widths[name])
    return np.random.default_rng(0).permutation(cells)[:CELLS_AN_IMAGE]


@click.command()
@click.argument("model")
@click.argument("data")
@click.argument("out")
def main(model: str, data: str, out: str) -> None:
    """Write MODEL, an lms-fast, as an lms-fast-v2 that is no slower. Some images of DATA choose the channels."""
    first = lmsdet.load(model)
    result = DetectionModel(replace(first.spec, architecture="lms-fast-v2", widths={}, first_widths={}))
    assign_weights(result, read_weights(result) | read_weights(first))
    samples = lmsdet.read_dataset(data)["train"]
    images = np.stack(
        [to_input(each.read().pixels, first.spec.size) for each in samples[:: len(samples) // IMAGES + 1]]
    )
    for name, reader, width in NARROWED:
        result = narrowed(result, name, reader, width, images)
    result.save(out)


if __name__ == "__main__":
    main()
