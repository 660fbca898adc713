"""Anchors: the default boxes that a network's offsets start from."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lmsdet.core.boxes import Tensor

Sides = tuple[tuple[float, float], ...]

LAST_EXACT_STRIDE = 64  # coarser maps spread their few cells evenly over the image, as SSD300's do


class Level(NamedTuple):
    """The anchors of one feature map. Lengths are in input pixels, as (x, y)."""

    cells: tuple[int, int]
    step: tuple[float, float]
    sides: Sides  # width and height of each anchor of a cell

    @classmethod
    def of_map(cls, cells: tuple[int, int], stride: int, size: tuple[int, int], sides: Sides) -> Level:
        """For an input of `size`."""
        step = (stride, stride) if stride <= LAST_EXACT_STRIDE else (size[0] / cells[0], size[1] / cells[1])
        return cls(cells, step, sides)


def resized_levels(levels: Sequence[Level], size: tuple[Tensor, Tensor]) -> list[Level]:
    """For an input of another `size`, where each halving of a map rounds up."""
    resized, stride, cells_before = [], 0, (0, 0)
    for level in levels:
        coarser = stride >= LAST_EXACT_STRIDE and level.cells <= cells_before  # not the start of another branch
        stride, cells_before = 2 * stride if coarser else int(level.step[0]), level.cells
        cells = (size[0] + stride - 1) // stride, (size[1] + stride - 1) // stride
        resized.append(Level.of_map(cells, stride, size, level.sides))
    return resized


def ssd_sides(small: float, large: float, count: int) -> Sides:
    """SSD's anchors for one cell: two squares, then ratios 2, 1/2, 3, 1/3. Three omit the larger square."""
    between = math.sqrt(small * large)
    sides = [(small, small)] if count == 3 else [(small, small), (between, between)]
    for root in (math.sqrt(2), math.sqrt(3)):
        sides += [(small * root, small / root), (small / root, small * root)]
    return tuple((round(w, 3), round(h, 3)) for w, h in sides[:count])


def anchor_grid(levels: Sequence[Level], xp: Any = np) -> Tensor:
    """All anchors as float32 (A, 4) centre x, centre y, width, height: by level, row, column, then shape.

    With `keras.ops` as `xp`, a level's cells may be tensors.
    """
    grids = []
    for (columns, rows), step, sides in levels:
        x = (xp.arange(columns, dtype="float32")[None, :, None] + 0.5) * xp.array(step[0], "float32")
        y = (xp.arange(rows, dtype="float32")[:, None, None] + 0.5) * xp.array(step[1], "float32")
        widths, heights = np.array(sides, np.float32).T
        fields = [xp.broadcast_to(field, (rows, columns, len(sides))) for field in (x, y, widths, heights)]
        grids.append(xp.reshape(xp.stack(fields, axis=-1), (-1, 4)))
    return xp.concatenate(grids)
