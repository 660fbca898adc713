"""Input sizes: the one that suits a dataset's images, and those that batches vary among."""

import math
from collections.abc import Sequence

import numpy as np

from lmsdet.core.sizes import SAME_SHAPE, STEP, Size, shaped

# Of the width and the height: the model's own twice, then small, large, wide and tall. Their mean cost is the first's.
BATCH_SCALES = ((1, 1), (1, 1), (0.7, 0.7), (1.2, 1.2), (1.3, 0.75), (0.75, 1.3))
MOSTLY = 0.9


def batch_sizes(size: Size) -> list[Size]:
    """Each differs from `size` by whole steps. They are few, as JAX compiles each one."""

    def scaled(side: int, scale: float) -> int:
        return side + STEP * round(side * (scale - 1) / STEP)

    return [(scaled(size[0], x), scaled(size[1], y)) for x, y in BATCH_SCALES]


def squeeze(images: Sequence[Size], size: Size) -> float:
    """The factor, 1 or more, by which stretching to `size` changes the typical image's aspect ratio."""
    return math.exp(np.median(abs(_log_ratios(images) - _log_ratios([size]))))


def shaped_size(images: Sequence[Size], size: Size) -> Size:
    """About the pixels of `size` in the shape that nearly all the images have; or `size`, if they have many."""
    ratios = _log_ratios(images)
    typical = np.median(ratios)
    if np.mean(abs(ratios - typical) < math.log(SAME_SHAPE)) < MOSTLY:
        return size
    return shaped(images[abs(ratios - typical).argmin()], math.prod(size), size)


def _log_ratios(sizes: Sequence[Size]) -> np.ndarray:
    return np.log([width / height for width, height in sizes])
