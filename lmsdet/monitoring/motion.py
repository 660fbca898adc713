"""The motion gate: which parts of a frame are worth the detector's time. It saves time, and decides no alarm."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from lmsdet.core import boxes as bx
from lmsdet.monitoring.geometry import Polygon
from lmsdet.video.frames import Frame

GRID = (160, 90)
CHANGE = 12  # grey levels in a cell: past a sensor's noise, and what an encoder's key frame changes
LONGEST_GAP = 1.0  # seconds between searches of everything


class MotionGate:
    """Compares each frame with the last that was searched, so that slow movement adds up. `masks` hide movement."""

    def __init__(self, masks: Sequence[Polygon]) -> None:
        self._open = np.ones(GRID[::-1], np.uint8)
        for mask in masks:
            cv2.fillPoly(self._open, [np.rint(np.multiply(mask, GRID)).astype(np.int32)], 0)
        self._searched = np.zeros(GRID[::-1], np.uint8)
        self._previous = self._everything_at = -math.inf

    def select(self, frame: Frame, windows: np.ndarray, tracked: np.ndarray, everything: bool) -> np.ndarray | None:
        """The `windows` to search beside the whole frame, or None to skip the frame. `tracked` is boxes (N, 4)."""
        cells = cv2.resize(frame.thumbnail, GRID, interpolation=cv2.INTER_AREA)
        next_frame = 2 * frame.time - self._previous
        self._previous = frame.time
        if everything or next_frame - self._everything_at > LONGEST_GAP + 1e-6:
            self._searched, self._everything_at = cells, frame.time
            return windows
        moved = (cv2.absdiff(cells, self._searched) > CHANGE) & self._open
        if not moved.any() and not len(tracked):
            return None
        self._searched = cells
        in_cells = np.rint(windows * np.tile(np.divide(GRID, frame.size), 2)).astype(int)
        has_motion = np.array([moved[y1:y2, x1:x2].any() for x1, y1, x2, y2 in in_cells], bool)
        has_track = bx.intersection(windows[:, None], tracked).any(1)
        return windows[has_motion | has_track]
