"""Box arithmetic, written once for NumPy and `keras.ops`: pass either as `xp`.

A box is float (x1, y1, x2, y2) in pixels, origin top left; its width is x2 - x1, with no +1.
An anchor is (centre x, centre y, width, height). Leading axes broadcast and may be empty.
"""

from typing import Any

import numpy as np

Tensor = Any  # a NumPy array, or a tensor of the Keras back end

CENTRE_VARIANCE = 0.1  # SSD's two variances, which the stock TFLite post-processing op expects
SIZE_VARIANCE = 0.2
MAX_LOG_SIZE = 6.0  # 400 anchors wide is past any image, and keeps exp() finite
TINY = 1e-9


def area(boxes: Tensor, xp: Any = np) -> Tensor:
    """(..., 4) -> (...). An inverted box has none."""
    return xp.maximum(boxes[..., 2] - boxes[..., 0], 0.0) * xp.maximum(boxes[..., 3] - boxes[..., 1], 0.0)


def intersection(a: Tensor, b: Tensor, xp: Any = np) -> Tensor:
    """The area that boxes `a` and `b` share, (..., 4) -> (...)."""
    width = xp.minimum(a[..., 2], b[..., 2]) - xp.maximum(a[..., 0], b[..., 0])
    height = xp.minimum(a[..., 3], b[..., 3]) - xp.maximum(a[..., 1], b[..., 1])
    return xp.maximum(width, 0.0) * xp.maximum(height, 0.0)


def iou(a: Tensor, b: Tensor, xp: Any = np) -> Tensor:
    """Intersection over union, (..., 4) -> (...). A box without area scores 0."""
    shared = intersection(a, b, xp)
    return shared / xp.maximum(area(a, xp) + area(b, xp) - shared, TINY)


def pairwise_iou(a: Tensor, b: Tensor, xp: Any = np) -> Tensor:
    """Overlap of each box in `a` (..., M, 4) with each in `b` (..., N, 4), as (..., M, N)."""
    return iou(a[..., :, None, :], b[..., None, :, :], xp)


def giou(a: Tensor, b: Tensor, xp: Any = np) -> Tensor:
    """IoU less the empty share of the box that encloses both: -1 to 1, (..., 4) -> (...)."""
    union = area(a, xp) + area(b, xp) - intersection(a, b, xp)
    corners = [xp.minimum(a[..., :2], b[..., :2]), xp.maximum(a[..., 2:], b[..., 2:])]
    hull = xp.maximum(area(xp.concatenate(corners, axis=-1), xp), TINY)
    return iou(a, b, xp) - (hull - union) / hull


def from_centres(centres: Tensor, sides: Tensor, xp: Any = np) -> Tensor:
    """Centres (..., 2) and sides (..., 2) -> boxes (..., 4)."""
    return xp.concatenate([centres - sides / 2, centres + sides / 2], axis=-1)


def encode(boxes: Tensor, anchors: Tensor, xp: Any = np) -> Tensor:
    """Boxes -> SSD offsets (dx, dy, log w, log h) from their anchors."""
    centres = (boxes[..., :2] + boxes[..., 2:]) / 2
    sides = xp.maximum(boxes[..., 2:] - boxes[..., :2], TINY)
    shift = (centres - anchors[..., :2]) / (anchors[..., 2:] * CENTRE_VARIANCE)
    return xp.concatenate([shift, xp.log(sides / anchors[..., 2:]) / SIZE_VARIANCE], axis=-1)


def decode(offsets: Tensor, anchors: Tensor, xp: Any = np) -> Tensor:
    """SSD offsets -> boxes; the inverse of `encode`."""
    centres = anchors[..., :2] + offsets[..., :2] * CENTRE_VARIANCE * anchors[..., 2:]
    sides = anchors[..., 2:] * xp.exp(xp.minimum(offsets[..., 2:] * SIZE_VARIANCE, MAX_LOG_SIZE))
    return from_centres(centres, sides, xp)


def clip(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    """Boxes (N, 4) cut to an image of this size."""
    return np.minimum(np.maximum(boxes, 0), np.array([width, height, width, height], boxes.dtype))
