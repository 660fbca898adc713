"""Turning and mirroring, as an image's or a video's metadata asks."""

from typing import NamedTuple

import cv2
import numpy as np


class Orientation(NamedTuple):
    """What makes stored pixels upright, in this order."""

    transposed: bool = False
    flip_x: bool = False
    flip_y: bool = False

    def size(self, stored: tuple[int, int]) -> tuple[int, int]:
        return (stored[1], stored[0]) if self.transposed else stored

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        if self.transposed:
            pixels = cv2.transpose(pixels)
        if self.flip_x:
            pixels = cv2.flip(pixels, 1)
        if self.flip_y:
            pixels = cv2.flip(pixels, 0)
        return pixels


UPRIGHT = Orientation()
BY_EXIF_VALUE = {
    2: Orientation(flip_x=True),
    3: Orientation(flip_x=True, flip_y=True),
    4: Orientation(flip_y=True),
    5: Orientation(transposed=True),
    6: Orientation(transposed=True, flip_x=True),
    7: Orientation(transposed=True, flip_x=True, flip_y=True),
    8: Orientation(transposed=True, flip_y=True),
}
