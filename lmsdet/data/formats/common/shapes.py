"""The upright box round another shape."""

import math
from collections.abc import Sequence

Corners = tuple[float, float, float, float]


def enclosing(points: Sequence[float]) -> Corners:
    """Of the points x, y, x, y, ..."""
    xs, ys = points[::2], points[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def from_centre(x: float, y: float, width: float, height: float) -> Corners:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def rotated(corners: Corners, degrees: float, ellipse: bool = False) -> Corners:
    """Of a box, or the ellipse in it, that is turned about its centre."""
    if not degrees:
        return corners
    x1, y1, x2, y2 = corners
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    across, down = ((x2 - x1) * cos, (y2 - y1) * sin), ((x2 - x1) * sin, (y2 - y1) * cos)
    width, height = (math.hypot(*parts) if ellipse else sum(parts) for parts in (across, down))
    return from_centre((x1 + x2) / 2, (y1 + y2) / 2, width, height)
