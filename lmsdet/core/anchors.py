"""Anchors: the default boxes that a network's offsets start from."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lmsdet.core.boxes import Tensor

Sides = tuple[tuple[float, float], ...]


class Level(NamedTuple):
    """The anchors of one feature map. Lengths are in input pixels, as (x, y)."""

    cells: tuple[int, int]
    step: tuple[float, float]
    sides: Sides  # width and height of each anchor of a cell

    def resized(self, size: tuple[int, int], new_size: tuple[Tensor, Tensor]) -> Level:
        """For an input that differs from `size` by whole steps."""
        columns, rows = (self.cells[axis] + (new_size[axis] - size[axis]) // int(self.step[axis]) for axis in (0, 1))
        return self._replace(cells=(columns, rows))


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
        x = (xp.arange(columns, dtype="float32")[None, :, None] + 0.5) * step[0]
        y = (xp.arange(rows, dtype="float32")[:, None, None] + 0.5) * step[1]
        fields = [
            xp.broadcast_to(field, (rows, columns, len(sides))) for field in (x, y, *np.array(sides, np.float32).T)
        ]
        grids.append(xp.reshape(xp.stack(fields, axis=-1), (-1, 4)))
    return xp.concatenate(grids)
