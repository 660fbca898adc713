"""Training images: every change of geometry is one window on the photo, and so one warp."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from lmsdet.core.boxes import Tensor, area, clip, from_centres, iou
from lmsdet.core.images import MEAN_COLOUR, dimmed, to_grey
from lmsdet.core.spec import ModelSpec
from lmsdet.data.dataset import ANY_CLASS, Sample

IGNORED = -2  # the label of a region that teaches nothing of any class
MIN_VISIBLE = 0.3  # a box cut to less than this share is neither an object nor background
MIN_SIDE = 2.0  # pixels
PATCH_OVERLAPS = (0.1, 0.3, 0.5, 0.7, 0.9, 0.0)  # SSD's; 0 is its random patch
PATCH_TRIES = 50
TILE_SHARE = 0.8  # of a tiling model's views; it searches the whole frame too
TILES_ON_OBJECTS = 0.7
NIGHT_GAIN = (0.15, 0.7)
NIGHT_NOISE = 5  # the greatest deviation, in levels out of 255
NIGHT_GREY = 0.4  # the share of night images that lose their colour
BLANK_LEVELS = (0.4, 0.7)  # of a beta distribution: a third of blank frames are nearly black, and some are white
BLANK_COLOURED, BLANK_NOISY = 0.25, 0.5  # shares of them


@dataclass(frozen=True)
class Augmentation:
    """`flip`, `patch`, `mosaic`, `colour`, `night` and `blank` are the shares of images that get each."""

    zoom: tuple[float, float] = (0.6, 1.7)  # for the images that get no patch; drawn evenly on a log scale
    stretch: float = 1.2  # the most that zoom changes the aspect ratio by
    flip: float = 0.5
    patch: float = 0.0  # the papers' minimum-overlap and random patches
    mosaic: float = 0.0  # four images in one
    colour: float = 0.8
    keep_shape: bool | None = (
        None  # zoom's window has the input's shape, so nothing is squeezed; None suits the dataset
    )
    night: float = 0.0  # dimmed and noisy, and some without colour
    blank: float = 0.02  # replaced by one colour, in which a model that has seen only photos finds objects


NO_AUGMENTATION = Augmentation(zoom=(1, 1), stretch=1, flip=0, colour=0, blank=0)


class View(NamedTuple):
    """A network's input with its boxes, in its pixels."""

    pixels: np.ndarray
    boxes: np.ndarray
    labels: np.ndarray


def ignoring(labels: Tensor) -> Tensor:
    """The label of a region that teaches nothing of one class. That of `ANY_CLASS` is `IGNORED`."""
    return IGNORED + ANY_CLASS - labels


def boxes_and_regions(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """A sample's boxes and then its ignored regions, with their labels as a `View` holds them."""
    regions, labels = sample.ignored()
    return np.concatenate([sample.boxes, regions]), np.concatenate([sample.labels, ignoring(labels)])


def placeholder_view(size: tuple[int, int]) -> View:
    """Holds a place in a batch, and teaches nothing."""
    return View(np.full((size[1], size[0], 3), MEAN_COLOUR, np.uint8), np.array([[0.0, 0, *size]]), np.array([IGNORED]))


def blank_frame(rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """The colour and the noise's deviation of a frame as from a covered lens, a lost signal or glare."""
    channels = 3 if rng.random() < BLANK_COLOURED else 1
    colour = np.resize(255 * rng.beta(*BLANK_LEVELS, channels), 3)
    return colour, rng.uniform(0, NIGHT_NOISE) if rng.random() < BLANK_NOISY else 0.0


def zoom_window(sample: Sample, size: tuple[int, int], settings: Augmentation, rng: np.random.Generator) -> np.ndarray:
    """A box on the photo, inside it when zooming in and round it when zooming out. `size` is the input's."""
    shape = size if settings.keep_shape else sample.size
    sides = _zoomed_shares(settings, rng) * shape * math.sqrt(math.prod(sample.size) / math.prod(shape))
    corner = (sample.size - sides) * rng.random(2)
    return np.concatenate([corner, corner + sides])


def tile_window(sample: Sample, tile: Tensor, settings: Augmentation, rng: np.random.Generator) -> np.ndarray:
    """A tile of the photo, zoomed, that most often holds the centre of an object."""
    sides = np.minimum(tile, sample.size) * _zoomed_shares(settings, rng)
    spot = rng.random(2) * sample.size
    if len(sample.boxes) and rng.random() < TILES_ON_OBJECTS:
        spot = rng.choice(sample.boxes).reshape(2, 2).mean(0)
    room = sample.size - sides
    corner = np.clip(spot - sides * rng.random(2), np.minimum(room, 0), np.maximum(room, 0))
    return np.concatenate([corner, corner + sides])


def _zoomed_shares(settings: Augmentation, rng: np.random.Generator) -> np.ndarray:
    zoom = math.exp(rng.uniform(*np.log(sorted(settings.zoom))))
    stretch = settings.stretch ** rng.uniform(-0.5, 0.5)
    return np.array([stretch, 1 / stretch]) / zoom


def patch_window(sample: Sample, overlap: float, rng: np.random.Generator) -> np.ndarray:
    """SSD's patch: 0.3 to 1 of each side, with an IoU of `overlap` or more with an object. Else the whole photo."""
    shares = rng.uniform(0.3, 1, (PATCH_TRIES, 2))
    sides = shares * sample.size
    windows = from_centres(sides / 2 + (sample.size - sides) * rng.random((PATCH_TRIES, 2)), sides)
    good = shares.max(1) <= 2 * shares.min(1)
    good &= iou(windows[:, None], sample.boxes).max(1, initial=0) >= overlap
    return windows[good.argmax()] if good.any() else np.array([0, 0, *sample.size], float)


def view_through(sample: Sample, window: np.ndarray, size: tuple[int, int], flip: bool = False) -> View:
    """Stretch a `window` of the photo to `size` (width, height), with the boxes that stay in sight."""
    scale = size / (window[2:] - window[:2])
    pixels, _ = sample.read(at_least=tuple(scale * sample.size))
    shift = -window[:2] * scale
    if flip:
        scale[0], shift[0] = -scale[0], size[0] - shift[0]
    per_pixel = scale * sample.size / pixels.shape[1::-1]
    matrix = np.column_stack([np.diag(per_pixel), shift + (per_pixel - 1) / 2])  # OpenCV maps pixel centres
    pixels = cv2.warpAffine(pixels, matrix, size, flags=cv2.INTER_LINEAR, borderValue=MEAN_COLOUR)

    boxes, labels = boxes_and_regions(sample)
    corners = boxes.reshape(-1, 2, 2) * scale + shift
    whole = np.sort(corners, axis=1).reshape(-1, 4)
    boxes = clip(whole, *size)
    cut = (labels >= 0) & (area(boxes) < MIN_VISIBLE * area(whole))
    labels[cut] = ignoring(labels[cut])
    keep = (boxes[:, 2:] - boxes[:, :2]).min(1) >= MIN_SIDE
    return View(pixels, boxes[keep], labels[keep])


class Augmenter:
    """Draws views for a model. The same generator state gives the same views."""

    def __init__(
        self, settings: Augmentation, spec: ModelSpec, rng: np.random.Generator, size: tuple[int, int] | None = None
    ) -> None:
        self.settings, self.spec, self.size, self.rng = settings, spec, size or spec.size, rng
        self.recolour = _colour_changes(settings.colour, int(rng.integers(2**31)))

    def __call__(self, sample: Sample, others: Sequence[Sample]) -> View:
        """A view of `sample`; a mosaic takes its other three images from `others`."""
        if self.rng.random() < self.settings.mosaic:
            view = self._mosaic([sample, *(others[i] for i in self.rng.integers(len(others), size=3))])
        else:
            view = self._view(sample, self._window(sample), self.size)
        pixels = self.recolour(view.pixels)
        if self.settings.night and self.rng.random() < self.settings.night:  # no draw at 0, so a run's batches hold
            pixels = self._at_night(pixels)
        if self.rng.random() < self.settings.blank:
            colour, noise = blank_frame(self.rng)
            pixels = dimmed(np.full(pixels.shape, colour, np.float32), 1, noise, self.rng)
            view = View(pixels, view.boxes[:0], view.labels[:0])
        return view._replace(pixels=to_grey(pixels) if self.spec.greyscale else pixels)

    def _at_night(self, pixels: np.ndarray) -> np.ndarray:
        pixels = to_grey(pixels) if self.rng.random() < NIGHT_GREY else pixels
        return dimmed(pixels, self.rng.uniform(*NIGHT_GAIN), self.rng.uniform(0, NIGHT_NOISE), self.rng)

    def _window(self, sample: Sample) -> np.ndarray:
        if self.spec.tile and self.rng.random() < TILE_SHARE:
            tile = np.multiply(self.spec.tile, self.size) / self.spec.size
            return tile_window(sample, tile, self.settings, self.rng)
        if self.rng.random() < self.settings.patch:
            return patch_window(sample, self.rng.choice(PATCH_OVERLAPS), self.rng)
        return zoom_window(sample, self.size, self.settings, self.rng)

    def _view(self, sample: Sample, window: np.ndarray, size: tuple[int, int]) -> View:
        return view_through(sample, window, size, flip=self.rng.random() < self.settings.flip)

    def _mosaic(self, samples: Sequence[Sample]) -> View:
        width, height = self.size
        x, y = (self.rng.uniform(0.3, 0.7, 2) * self.size).astype(int).tolist()
        panes = [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]
        pixels, boxes, labels = np.empty((height, width, 3), np.uint8), [], []
        for sample, (x1, y1, x2, y2) in zip(self.rng.permutation(np.array(samples)), panes, strict=True):
            window, shares = self._window(sample), np.array([(x2 - x1) / width, (y2 - y1) / height])
            sides = (window[2:] - window[:2]) * shares / shares.max()  # the pane's shape, so nothing is squeezed
            view = self._view(sample, from_centres((window[:2] + window[2:]) / 2, sides), (x2 - x1, y2 - y1))
            pixels[y1:y2, x1:x2] = view.pixels
            boxes.append(view.boxes + np.array([x1, y1, x1, y1]))
            labels.append(view.labels)
        return View(pixels, np.concatenate(boxes), np.concatenate(labels))


def _colour_changes(share: float, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")  # or its import asks the network for a newer release
    import albumentations as A

    changes = A.Compose(
        [A.RandomBrightnessContrast(0.15, 0.25, p=1), A.HueSaturationValue(5, 30, 0, p=0.5)], p=share, seed=seed
    )
    return lambda pixels: changes(image=pixels)["image"]
