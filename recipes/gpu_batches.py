"""The changes of `lmsdet.Augmentation`, a batch at a time: NumPy draws the windows, and the GPU fills them.

Shapes: B images, of 4 panes each. Outside a mosaic the first pane covers the image, and the others are empty.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from image_store import Store, starts

from lmsdet.core.boxes import area
from lmsdet.core.images import LUMA, MEAN_COLOUR
from lmsdet.data.augment import (
    IGNORED,
    MIN_SIDE,
    MIN_VISIBLE,
    NIGHT_GAIN,
    NIGHT_GREY,
    NIGHT_NOISE,
    Augmentation,
    blank_frame,
    ignoring,
)
from lmsdet.training.losses import PADDING

MOST_TARGETS = 128  # of an image; of more, the ignored regions are the first to be left out
HUE_TURN = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / np.sqrt(3)  # about the grey axis, for a radian
BRIGHTNESS, CONTRAST, SATURATION, HUE = 35, 0.25, 0.4, 0.17  # the greatest changes: levels, shares, radians


class Windows(NamedTuple):
    splits: np.ndarray  # (B, 2): the point where the panes meet
    sources: np.ndarray  # (B, 4, 3): each pane's image, as its first row in the store, its width and its height
    scales: np.ndarray  # (B, 4, 2): a point of that image lands at point x scale + shift
    shifts: np.ndarray
    colours: np.ndarray  # (B, 4, 4, 3): a colour becomes (red, green, blue, 1) @ this
    noise: np.ndarray  # (B,): its deviation
    seed: np.ndarray


class Sampler:
    """Draws batches from a `store`, with labels that index `classes`. Its other classes are background."""

    def __init__(self, store: Store, classes: Sequence[str], seed: int) -> None:
        self.store, self.rng = store, np.random.default_rng(seed)
        stored = store.targets[:, 4].astype(int)
        self.labels = np.where(stored == IGNORED, IGNORED, PADDING)
        for label, name in enumerate(classes):
            self.labels[stored == store.classes.index(name)] = label
            self.labels[stored == ignoring(store.classes.index(name))] = ignoring(label)

    def draw(
        self, chances: np.ndarray, count: int, size: tuple[int, int], settings: Augmentation
    ) -> tuple[Windows, np.ndarray]:
        """`count` windows of `size`, and their targets (B, M, 5). `chances` is cumulative, over the images."""
        rng, store = self.rng, self.store
        images = np.searchsorted(chances, rng.random((count, 4)) * chances[-1], "right")
        mosaic = rng.random((count, 1)) < settings.mosaic
        splits = np.where(mosaic, rng.uniform(0.3, 0.7, (count, 2)) * size, size).astype(int)
        after = np.array([[0, 0], [1, 0], [0, 1], [1, 1]], bool)
        panes = np.concatenate([np.where(after, splits[:, None], 0), np.where(after, size, splits[:, None])], axis=-1)
        scales, shifts = self._placings(store.sizes[images], panes, size, settings)
        sources = np.concatenate([store.first_rows[images, None], store.sizes[images]], axis=-1)
        colours, noise = self._lighting(count, settings)
        targets = self._targets(images.ravel(), panes.reshape(-1, 4), scales.reshape(-1, 2), shifts.reshape(-1, 2))
        for image in np.flatnonzero(rng.random(count) < settings.blank):
            colours[image], targets[image, :, 4] = 0, PADDING
            colours[image, :, 3], noise[image] = blank_frame(rng)
        splits, sources = splits.astype(np.int32), sources.astype(np.int32)
        scales, shifts, colours, noise = (values.astype(np.float32) for values in (scales, shifts, colours, noise))
        seed = np.array(rng.integers(2**32), np.uint32)
        return Windows(splits, sources, scales, shifts, colours, noise, seed), targets

    def _placings(
        self, image_sizes: np.ndarray, panes: np.ndarray, size: tuple[int, int], settings: Augmentation
    ) -> tuple[np.ndarray, np.ndarray]:
        rng, each = self.rng, (*panes.shape[:2], 1)
        sides = np.maximum(panes[..., 2:] - panes[..., :2], 1)
        least, most = np.log(settings.zoom)
        zoom = np.exp(rng.uniform(least, most, each)) * (sides / size).max(-1, keepdims=True)
        stretch = settings.stretch ** (rng.uniform(-0.5, 0.5, each) * [1, -1])
        scales = zoom * stretch * np.sqrt(np.prod(size) / image_sizes.prod(-1, keepdims=True))
        shifts = panes[..., :2] + (sides - image_sizes * scales) * rng.random(scales.shape)
        flipped = (rng.random(each) < settings.flip) & [True, False]
        return np.where(flipped, -scales, scales), np.where(flipped, shifts + image_sizes * scales, shifts)

    def _lighting(self, count: int, settings: Augmentation) -> tuple[np.ndarray, np.ndarray]:
        rng = self.rng
        amounts = rng.uniform(-1, 1, (4, count, 4, 1, 1)) * (rng.random((count, 4, 1, 1)) < settings.colour)
        brightness, contrast, saturation, hue = amounts
        night = rng.random((count, 1, 1, 1)) < settings.night
        kept = np.where(night & (rng.random(night.shape) < NIGHT_GREY), 0, 1 + SATURATION * saturation)
        matrix = kept * (np.eye(3) + HUE * hue * HUE_TURN) + (1 - kept) * np.array(LUMA)[:, None]
        colours = np.concatenate([matrix * (1 + CONTRAST * contrast), BRIGHTNESS * brightness * np.ones(3)], axis=-2)
        gain = np.where(night, rng.uniform(*NIGHT_GAIN, night.shape), 1)
        return colours * gain, night.ravel() * rng.uniform(0, NIGHT_NOISE, count)

    def _targets(self, images: np.ndarray, panes: np.ndarray, scales: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """Each argument has a row for each pane."""
        counts = self.store.counts[images] * (area(panes) > 0)
        pane = np.repeat(np.arange(len(images)), counts)
        places = self.store.first_targets[images][pane] + np.arange(len(pane)) - starts(counts)[pane]
        corners = self.store.targets[places, :4].reshape(-1, 2, 2) * scales[pane, None] + shifts[pane, None]
        whole = np.sort(corners, axis=1)
        boxes = whole.clip(panes[pane, None, :2], panes[pane, None, 2:]).reshape(-1, 4)
        labels = self.labels[places]
        cut = (labels >= 0) & (area(boxes) < MIN_VISIBLE * area(whole.reshape(-1, 4)))
        labels = np.where(cut, ignoring(labels), labels)

        kept = np.flatnonzero((labels != PADDING) & ((boxes[:, 2:] - boxes[:, :2]).min(1) >= MIN_SIDE))
        kept = kept[np.lexsort((labels[kept] < 0, pane[kept] // 4))]
        image = pane[kept] // 4
        row = np.arange(len(kept)) - np.searchsorted(image, image)
        fits = row < MOST_TARGETS
        targets = np.zeros((len(images) // 4, MOST_TARGETS, 5), np.float32)
        targets[..., 4] = PADDING
        targets[image[fits], row[fits]] = np.column_stack([boxes[kept], labels[kept]])[fits]
        return targets


@jax.jit(static_argnames="size")
def render(pixels: jax.Array, windows: Windows, size: tuple[int, int]) -> jax.Array:
    """The uint8 batch (B, height, width, 3) that `windows` describe, from a store's `pixels`."""
    x, y = jnp.arange(size[0])[None, None, :], jnp.arange(size[1])[None, :, None]
    right, lower = x >= windows.splits[:, 0, None, None], y >= windows.splits[:, 1, None, None]

    def by_pixel(values: np.ndarray) -> jax.Array:
        """(B, 4) -> (B, height, width)"""
        panes = [values[:, pane, None, None] for pane in range(4)]
        return jnp.where(lower, jnp.where(right, panes[3], panes[2]), jnp.where(right, panes[1], panes[0]))

    first_row, width, height = (by_pixel(windows.sources[..., field]) for field in range(3))
    u = (x + 0.5 - by_pixel(windows.shifts[..., 0])) / by_pixel(windows.scales[..., 0]) - 0.5
    v = (y + 0.5 - by_pixel(windows.shifts[..., 1])) / by_pixel(windows.scales[..., 1]) - 0.5

    def tap(column: jax.Array, row: jax.Array) -> jax.Array:
        weight = (1 - abs(u - column)) * (1 - abs(v - row))
        inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
        found = pixels.at[first_row + row, column].get(mode="clip", wrap_negative_indices=False)
        return weight[..., None] * jnp.where(inside[..., None], found, jnp.array(MEAN_COLOUR, jnp.uint8))

    left, top = jnp.floor(u).astype(jnp.int32), jnp.floor(v).astype(jnp.int32)
    plain = tap(left, top) + tap(left + 1, top) + tap(left, top + 1) + tap(left + 1, top + 1)
    grain = windows.noise[:, None, None] * jax.random.normal(jax.random.key(windows.seed), u.shape)
    channels = []
    for channel in range(3):
        *shares, offset = (by_pixel(windows.colours[:, :, source, channel]) for source in range(4))
        channels.append(sum(share * plain[..., source] for source, share in enumerate(shares)) + offset + grain)
    return jnp.stack(channels, axis=-1).round().clip(0, 255).astype(jnp.uint8)
