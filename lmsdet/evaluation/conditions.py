"""Synthetic conditions: the same images in other light, without colour, or with each object partly hidden."""

import zlib
from collections.abc import Callable

import cv2
import numpy as np

from lmsdet.core.images import AtLeast, LoadedImage, dimmed, to_grey
from lmsdet.data.dataset import Sample

LOW_GAIN, SENSOR_NOISE = 0.25, 3  # the noise's deviation is in levels out of 255
STRONG_GAIN, GLARE = 1.8, 40
HIDDEN = 0.3  # the share of each object that is covered
COVER = 128

Condition = Callable[[LoadedImage, Sample, np.random.Generator], np.ndarray]


def _low_light(image: LoadedImage, sample: Sample, rng: np.random.Generator) -> np.ndarray:
    return dimmed(image.pixels, LOW_GAIN, SENSOR_NOISE, rng)


def _strong_light(image: LoadedImage, sample: Sample, rng: np.random.Generator) -> np.ndarray:
    return cv2.convertScaleAbs(image.pixels, alpha=STRONG_GAIN, beta=GLARE)


def _greyscale(image: LoadedImage, sample: Sample, rng: np.random.Generator) -> np.ndarray:
    return to_grey(image.pixels)


def _occlusion(image: LoadedImage, sample: Sample, rng: np.random.Generator) -> np.ndarray:
    """A grey strip along one side of each box."""
    pixels = image.pixels.copy()
    for box in sample.boxes * np.tile(np.divide(pixels.shape[1::-1], image.size), 2):
        edge = rng.integers(4)
        box[edge] += (1 - HIDDEN) * (box[(edge + 2) % 4] - box[edge])
        x1, y1, x2, y2 = np.rint(box).astype(int)
        pixels[y1:y2, x1:x2] = COVER
    return pixels


CONDITIONS: dict[str, Condition] = {
    "low light": _low_light,
    "strong light": _strong_light,
    "greyscale": _greyscale,
    "partial occlusion": _occlusion,
}


def read_under(condition: str, sample: Sample, at_least: AtLeast = None) -> LoadedImage:
    """As `Sample.read`, under one of `CONDITIONS`. The file's name seeds what is random, so a run repeats."""
    image = sample.read(at_least)
    rng = np.random.default_rng(zlib.crc32(sample.path.name.encode(errors="replace")))
    return image._replace(pixels=CONDITIONS[condition](image, sample, rng))
