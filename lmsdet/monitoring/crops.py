"""Where to look more closely than the whole frame allows. A window is an int box in a frame of `size`."""

from collections.abc import Sequence

import numpy as np

from lmsdet.core import boxes as bx
from lmsdet.monitoring.geometry import Polygon
from lmsdet.runtime.windows import tile_windows

# Room round a zone, in frame heights. What is too large for that is large enough to find in the whole frame.
HEADROOM, MARGIN = 0.25, 0.08
MAX_ASPECT = 4 / 3  # a detector has learnt on photographs, and may stretch what it is given
MAX_SHARE = 0.5  # of the frame's area: a larger crop shows too little more to pay for a second look


def crops(zones: Sequence[Polygon], size: tuple[int, int]) -> np.ndarray:
    """(W, 4) windows, each holding a small zone and the bodies that stand in it. W may be 0."""
    windows: list[np.ndarray] = []
    for room in sorted((_room(zone, size) for zone in zones), key=bx.area, reverse=True):
        sides = room[2:] - room[:2]
        sides = np.minimum(np.maximum(sides, sides[::-1] / MAX_ASPECT), size)
        corner = np.clip((room[:2] + room[2:] - sides) / 2, 0, size - sides)
        covered = any(bx.intersection(window, room) >= bx.area(room) for window in windows)
        if sides.prod() <= MAX_SHARE * size[0] * size[1] and not covered:
            windows.append(np.concatenate([np.floor(corner), np.minimum(np.ceil(corner + sides), size)]))
    return np.array(windows, int).reshape(-1, 4)


def tiles(zones: Sequence[Polygon], size: tuple[int, int], tile: tuple[int, int]) -> np.ndarray:
    """(W, 4) windows: the tiles in which something could stand in a zone."""
    grid, bounds = tile_windows(size, tile), np.array([_bounds(zone, size) for zone in zones])
    return grid[bx.intersection(grid[:, None], bounds).any(1)]


def _bounds(zone: Polygon, size: tuple[int, int]) -> np.ndarray:
    points = np.multiply(zone, size)
    return np.concatenate([points.min(0), points.max(0)])


def _room(zone: Polygon, size: tuple[int, int]) -> np.ndarray:
    return bx.clip(_bounds(zone, size) + np.multiply((-MARGIN, -HEADROOM, MARGIN, MARGIN), size[1]), *size).round()
