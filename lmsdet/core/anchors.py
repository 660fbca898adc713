"""Anchors: the default boxes that a network's offsets start from."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

Sides = tuple[tuple[float, float], ...]


class Level(NamedTuple):
    """The anchors of one feature map. Lengths are in input pixels, as (x, y)."""

    cells: tuple[int, int]
    step: tuple[float, float]
    sides: Sides  # width and height of each anchor of a cell


def ssd_sides(small: float, large: float, count: int) -> Sides:
    """SSD's anchors for one cell: two squares, then ratios 2, 1/2, 3, 1/3. Three omit the larger square."""
    between = math.sqrt(small * large)
    sides = [(small, small)] if count == 3 else [(small, small), (between, between)]
    for root in (math.sqrt(2), math.sqrt(3)):
        sides += [(small * root, small / root), (small / root, small * root)]
    return tuple((round(w, 3), round(h, 3)) for w, h in sides[:count])


def anchor_grid(levels: Sequence[Level]) -> np.ndarray:
    """All anchors as float32 (A, 4) centre x, centre y, width, height: by level, row, column, then shape."""
    grids = []
    for (columns, rows), step, sides in levels:
        grid = np.empty((rows, columns, len(sides), 4), np.float32)
        grid[..., 0] = (np.arange(columns)[None, :, None] + 0.5) * step[0]
        grid[..., 1] = (np.arange(rows)[:, None, None] + 0.5) * step[1]
        grid[..., 2:] = sides
        grids.append(grid.reshape(-1, 4))
    return np.concatenate(grids)
