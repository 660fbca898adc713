"""Choosing each activation's int8 range.

Plain minimum and maximum spend the 256 levels on rare outliers. Here a range is the one that disturbs the
detections least: each value's rounding or clipping error is weighted by the squared gradient of the
scores and boxes with respect to that value, which one backward pass gives for all layers at once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from lmsdet.core.boxes import CENTRE_VARIANCE, Tensor
from lmsdet.core.errors import DatasetError
from lmsdet.core.images import to_input
from lmsdet.core.spec import ModelSpec
from lmsdet.data.damaged import unless_damaged
from lmsdet.data.dataset import Dataset
from lmsdet.exporters.graph import folded_constants, probabilities
from lmsdet.networks.forward import forward
from lmsdet.runtime.decoder import class_scores
from lmsdet.runtime.windows import tile_for, tile_windows

Range = tuple[float, float]

IMAGES = 64
BINS = 1024
LEVELS = 255
FACTORS = np.geomspace(1, 0.02, 60)  # of the extremes, tried as limits
LEADING_ANCHORS = 50  # an image's best anchors, whose offsets must fit the output's range
SIGMOID_RANGE = (-6.0, 4.0)  # logits: scores from 0.002 to 0.98
# These move values about without changing them, so their output has their input's range.
MOVERS = (layers.ZeroPadding2D, layers.Cropping2D, layers.UpSampling2D, layers.MaxPooling2D, layers.Reshape)


class Calibration(NamedTuple):
    """By layer name: the (low, high) of each quantised output, and the mean of each input channel of a convolution."""

    ranges: dict[str, Range]
    means: dict[str, np.ndarray]


def calibration_images(spec: ModelSpec, dataset: Dataset, count: int = IMAGES) -> list[np.ndarray]:
    """Inputs as detection will see them, from a seeded draw of the dataset: tiles too, if the model uses them."""
    samples, rng, images = list(dataset), np.random.default_rng(0), []
    for index in rng.permutation(len(samples))[:count]:
        if not (image := unless_damaged(samples[index].read, None if spec.tile else spec.size)):
            continue
        pixels, frame = image
        if spec.tile:
            x1, y1, x2, y2 = rng.choice([(0, 0, *frame), *tile_windows(frame, tile_for(spec.tile, spec.size, frame))])
            pixels = pixels[y1:y2, x1:x2]
        images.append(to_input(pixels, spec.size, spec.greyscale))
    if not images:
        raise DatasetError("None of the images to calibrate on can be read. Give others.")
    return images


def range_owners(model: keras.Model) -> dict[str, str]:
    """For each layer whose output is quantised, the layer whose range it takes: its own, or its concatenation's."""
    readers = {id(tensor): layer for layer in model.layers for tensor in keras.tree.flatten(layer.input)}
    owners = {}
    for layer in model.layers[2:]:  # after the input and its normalisation
        reader = readers.get(id(layer.output))
        if isinstance(layer, MOVERS) or isinstance(reader, layers.BatchNormalization | layers.ReLU):
            continue
        while isinstance(reader, MOVERS):
            reader = readers.get(id(reader.output))
        owners[layer.name] = reader.name if isinstance(reader, layers.Concatenate) else layer.name
    return owners


def calibrate(model: keras.Model, images: Sequence[np.ndarray]) -> Calibration:
    owners, background = range_owners(model), model.spec.background
    names = sorted(set(owners.values()))
    makers = {id(layer.output): layer.name for layer in model.layers}
    convolutions = [layer for layer in model.layers if isinstance(layer, layers.Conv2D | layers.DepthwiseConv2D)]
    del convolutions[0]  # an int8 file has another kernel there, which takes in the normalisation

    @tf.function(autograph=False)
    def probe(image: Tensor, seed: Tensor) -> tuple[dict[str, Tensor], ...]:
        seen: dict[str, Tensor] = {}
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(image)
            outputs = forward(
                model, image, after=lambda layer, y: seen.setdefault(layer.name, y), fold=folded_constants
            )
            scores = probabilities(model, outputs["logits"])
            shifts = outputs["offsets"] * CENTRE_VARIANCE * tf.stop_gradient(tf.reduce_max(scores, -1, keepdims=True))
            effects = tf.concat([scores, shifts], -1)
            # With random signs, the squared gradient of the sum is on average the sum of the squared gradients.
            total = tf.reduce_sum(effects * tf.sign(tf.random.stateless_normal(effects.shape, seed)))
        values = {name: seen[name] for name in names}
        means = {conv.name: tf.reduce_mean(seen[makers[id(conv.input)]], (0, 1, 2)) for conv in convolutions}
        return values, tape.gradient(total, values), means

    tallies, leading, batch_means = {name: _Tally() for name in names}, [], []
    for index in range(0, len(images), 2):  # oneDNN can take 100 times as long on one image as on two
        pair = np.stack([images[index], images[(index + 1) % len(images)]])
        values, gradients, means = probe(tf.constant(pair, tf.float32), tf.constant([0, index]))
        batch_means.append(means)
        for name in names:
            tallies[name].add(values[name].numpy().ravel(), np.square(gradients[name].numpy().ravel()))
        best = class_scores(values["logits"].numpy(), background).max(-1).argsort()[:, -LEADING_ANCHORS:]
        leading.append(np.take_along_axis(values["offsets"].numpy(), best[..., None], 1))
    ranges = {name: tally.best_range() for name, tally in tallies.items()}
    # The outputs must also hold objects that no calibration image had: larger, or surer.
    ranges["offsets"] = (1.25 * min(np.min(leading), -1), 1.25 * max(np.max(leading), 1))
    low, high = tallies["logits"].extremes()
    ranges["logits"] = (low, high) if background else (SIGMOID_RANGE[0], max(high, SIGMOID_RANGE[1]))
    return Calibration(
        {name: (float(ranges[owner][0]), float(ranges[owner][1])) for name, owner in owners.items()},
        {conv.name: np.mean([means[conv.name] for means in batch_means], axis=0) for conv in convolutions},
    )


class _Tally:
    """Weighted histograms of one activation, one for each batch. Zeros are left out: they round exactly."""

    def __init__(self) -> None:
        self.centres: list[np.ndarray] = []
        self.weights: list[np.ndarray] = []

    def add(self, values: np.ndarray, weights: np.ndarray) -> None:
        low, high = min(float(values.min()), 0), max(float(values.max()), 1e-3)
        bins = ((values - low) * ((BINS - 1) / (high - low)) + 0.5).astype(np.intp)
        self.centres.append(np.linspace(low, high, BINS))
        self.weights.append(np.bincount(bins, weights * (values != 0), BINS))

    def extremes(self) -> Range:
        return min(c[0] for c in self.centres), max(c[-1] for c in self.centres)

    def best_range(self) -> Range:
        low, high = self.extremes()
        weights, edges = np.histogram(self.centres, BINS, (low, high), weights=self.weights)
        centres = (edges[:-1] + edges[1:]) / 2
        lows, highs = low * FACTORS, high * FACTORS
        below = np.square(np.maximum(lows[:, None] - centres, 0)) @ weights
        above = np.square(np.maximum(centres - highs[:, None], 0)) @ weights
        rounding = np.square((highs - lows[:, None]) / LEVELS) / 12 * weights.sum()
        i, j = np.unravel_index(np.argmin(below[:, None] + above + rounding), rounding.shape)
        return lows[i], highs[j]
