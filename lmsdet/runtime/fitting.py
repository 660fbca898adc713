"""Fitting an image of any size to a network's input."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from lmsdet.core.errors import ModelError
from lmsdet.core.images import MEAN_COLOUR, to_input
from lmsdet.core.sizes import Size, SizeLike, as_size, check_size, rounded_up, shaped
from lmsdet.core.spec import ModelSpec

KEPT_SIZES = 16  # inputs that stay ready to run; a folder of photos needs about a dozen


class Fitting(NamedTuple):
    """An image is stretched to the size `image`, and padded on the right and below to the size `input`."""

    image: Size
    input: Size

    def apply(self, pixels: np.ndarray, greyscale: bool) -> np.ndarray:
        pixels = to_input(pixels, self.image, greyscale)
        if self.input == self.image:
            return pixels
        right, below = self.input[0] - self.image[0], self.input[1] - self.image[1]
        return cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_CONSTANT, value=MEAN_COLOUR)


class Fitter:
    """One number as `size` is the square of pixels to spend in each frame's shape, and a pair is that very size.

    By default they are the model's own, in each frame's shape if it keeps shapes and its engine is `resizable`.
    """

    def __init__(self, spec: ModelSpec, resizable: bool, size: SizeLike | None = None) -> None:
        self.own = spec.size
        self.size = spec.size if size is None else as_size(size)
        check_size(self.size)
        if self.size != self.own and not resizable:
            raise ModelError(
                f"This model runs at {self.own[0]}x{self.own[1]} only. Leave size out, or export it at another size."
            )
        self.follows_frame = resizable and (spec.keep_shape if size is None else not isinstance(size, Iterable))

    def __call__(self, frame: Size) -> Fitting:
        size = shaped(frame, math.prod(self.size), self.own) if self.follows_frame else self.size
        return Fitting(size, rounded_up(size, self.own))

    def least_size(self, frame: Size) -> Size:
        """What a frame may be reduced to as it is decoded."""
        return self(frame).image
