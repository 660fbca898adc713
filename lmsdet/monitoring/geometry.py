"""Zones, masks and lines, in fractions of the frame: x from the left, y from the top."""

import re
from itertools import combinations
from typing import Any

import cv2
import numpy as np

from lmsdet.core.boxes import TINY

Polygon = tuple[tuple[float, float], ...]

WHOLE_FRAME: Polygon = ((0, 0), (1, 0), (1, 1), (0, 1))
MAX_POINTS = 200


def parse_polygon(given: Any) -> Polygon:
    """From "x,y,x,y,...", a flat list of numbers, or a list of pairs. Raises a ValueError that names the remedy."""
    remedy = f"Give 3 to {MAX_POINTS} corners as x,y,x,y,..., such as 0,0.5,1,0.5,1,1,0,1."
    points = _parse_points(given, range(3, MAX_POINTS + 1), remedy)
    edges = np.stack([points, np.roll(points, -1, axis=0)], axis=1)
    if any(crosses(a, b) for a, b in combinations(edges, 2)):
        raise ValueError("The outline crosses itself. Give the corners in order, going round the zone.")
    if cv2.contourArea(points.astype(np.float32)) < 1e-6:
        raise ValueError("The zone has no area. Give corners that are not on one line.")
    return tuple((x, y) for x, y in points.tolist())


def parse_line(given: Any) -> Polygon:
    remedy = "Give a line's two ends as x,y,x,y, such as 0,0.5,1,0.5."
    start, end = _parse_points(given, range(2, 3), remedy).tolist()
    if start == end:
        raise ValueError(remedy)
    return tuple(start), tuple(end)


def _parse_points(given: Any, counts: range, remedy: str) -> np.ndarray:
    try:
        numbers = np.array(re.findall(r"[^\s,;()\[\]]+", given) if isinstance(given, str) else given, float)
    except TypeError, ValueError:
        numbers = np.empty(0)
    if numbers.shape[1:] not in ((), (2,)) or numbers.size % 2 or numbers.size // 2 not in counts:
        raise ValueError(remedy)
    points = numbers.reshape(-1, 2)
    for x, y in points:
        if not (0 <= x <= 1 and 0 <= y <= 1):
            raise ValueError(
                f"The point ({x:g}, {y:g}) is outside the frame. Points are fractions from 0 to 1, with a decimal "
                "point. If these are pixels, divide x by the frame's width and y by its height."
            )
    return points


def feet(boxes: np.ndarray) -> np.ndarray:
    """The middle of each box's lower edge, (N, 4) -> (N, 2)."""
    return np.stack([(boxes[:, 0] + boxes[:, 2]) / 2, boxes[:, 3]], axis=1)


def stands_in(polygon: Polygon, boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Which `boxes` (N, 4), in pixels of a frame of `size`, have their foot point in the polygon or on its edge."""
    outline = np.array(polygon, np.float32)
    return np.array([cv2.pointPolygonTest(outline, foot, False) >= 0 for foot in (feet(boxes) / size).clip(0, 1)], bool)


def offset_from(line: np.ndarray, point: np.ndarray) -> float:
    """A point's distance from the line through two others (2, 2), with a sign for its side."""
    (dx, dy), (x, y) = line[1] - line[0], point - line[0]
    return float((dx * y - dy * x) / max(np.hypot(dx, dy), TINY))


def crosses(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether each of two segments (2, 2) has its ends on either side of the other."""
    pairs = (first, second), (second, first)
    return all(offset_from(line, ends[0]) * offset_from(line, ends[1]) < -TINY for line, ends in pairs)


def direction(line: np.ndarray, point: np.ndarray) -> str:
    """Where a point lies from a line: `up` or `down` from a flat one, `left` or `right` from a steep one."""
    dx, dy = line[1] - line[0]
    offset = offset_from(line, point)
    if abs(dx) >= abs(dy):
        return "down" if offset * dx > 0 else "up"
    return "left" if offset * dy > 0 else "right"
