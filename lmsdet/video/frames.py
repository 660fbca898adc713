"""`Frame`: a decoded frame, which becomes pixels only when and as large as they are wanted."""

import math
import threading
from functools import cached_property

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from lmsdet.core.orientation import UPRIGHT, Orientation

THUMBNAIL = (320, 180)
# Colour matrices, by their numbers in H.273. FFmpeg's scaler lacks 8, and those from 10 on.
BT709, YCGCO, BT2020, BT2020_CONSTANT = 1, 8, 9, 10
FROM_YCGCO = np.array([[1, 1, 1], [-1, 1, -1], [1, 0, -1]])
FULL_RANGE = 2

_own = threading.local()  # a reformatter keeps its tables for one conversion, and is not safe on several threads


class Frame:
    """`time` is in seconds: into a file, or `time.monotonic()` on arrival. `size` is (width, height) as it is shown."""

    def __init__(
        self, decoded: av.VideoFrame, time: float, orientation: Orientation = UPRIGHT, pixel_aspect: float = 1
    ) -> None:
        self.time, self._orientation = time, orientation
        self.size = orientation.size((round(decoded.width * pixel_aspect), decoded.height))
        self._decoded = _with_known_colours(decoded)

    @cached_property
    def pixels(self) -> np.ndarray:
        """Upright uint8 RGB."""
        return self._converted(self.size, "rgb24", "BILINEAR", "whole")

    @cached_property
    def thumbnail(self) -> np.ndarray:
        """Upright uint8 grey of size `THUMBNAIL`: single pixels and not averages, so the sensor's noise is in it."""
        return self._converted(THUMBNAIL, "gray", "POINT", "thumbnail")

    def shrunk(self, longest: int) -> np.ndarray:
        """As `pixels`, with no side over `longest`."""
        scale = min(longest / max(self.size), 1)
        size = max(round(self.size[0] * scale), 1), max(round(self.size[1] * scale), 1)
        return self._converted(size, "rgb24", "FAST_BILINEAR", "shrunk")

    def _converted(self, size: tuple[int, int], format: str, interpolation: str, purpose: str) -> np.ndarray:
        if not hasattr(_own, purpose):
            setattr(_own, purpose, VideoReformatter())
        stored = self._orientation.size(size)
        frame = getattr(_own, purpose).reformat(self._decoded, *stored, format, interpolation=interpolation, threads=1)
        return np.ascontiguousarray(self._orientation.apply(frame.to_ndarray()))


def orientation_of(decoded: av.VideoFrame) -> Orientation:
    """By its display matrix, which takes (x, y) to (a x + c y, b x + d y)."""
    matrix = decoded.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return UPRIGHT
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return Orientation(False, a < 0, d < 0) if abs(a) >= abs(b) else Orientation(True, c < 0, b < 0)


def _with_known_colours(decoded: av.VideoFrame) -> av.VideoFrame:
    if decoded.colorspace == YCGCO:
        decoded.colorspace = BT709  # for a change of layout alone
        planes = decoded.reformat(format="yuv444p").to_ndarray().transpose(1, 2, 0).astype(float)
        if decoded.color_range == FULL_RANGE:
            planes -= (0, 128, 128)
        else:
            planes = (planes - (16, 128, 128)) * 255 / (219, 224, 224)
        return av.VideoFrame.from_ndarray((planes @ FROM_YCGCO).round().clip(0, 255).astype(np.uint8), "rgb24")
    if decoded.colorspace >= BT2020_CONSTANT:
        decoded.colorspace = BT2020  # the nearest
    return decoded


class RateLimit:
    """Lets `rate` moments a second through, or all of them if it is None."""

    def __init__(self, rate: float | None) -> None:
        self._rate, self._slot = rate, -math.inf

    def due(self, now: float) -> bool:
        if self._rate is None:
            return True
        before, self._slot = self._slot, math.floor(now * self._rate + 1e-6)
        return self._slot > before
