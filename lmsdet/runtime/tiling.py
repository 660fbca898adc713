"""Small objects in large frames: overlapping tiles beside the whole frame, merged into one result."""

import math
from collections.abc import Sequence

import numpy as np

from lmsdet.core import boxes as bx
from lmsdet.core.detections import Detections
from lmsdet.core.spec import ModelSpec
from lmsdet.runtime.decoder import MAX_DETECTIONS, NMS_IOU, suppress

OVERLAP = 0.2  # of a tile's side, at least; an object smaller than this is whole in some tile
MOST_TILES = 6  # of a default grid
EDGE = 0.015  # of a tile's side: a box this near a seam is taken to be cut by it
INSIDE = 0.7  # a cut box with this share inside another of its class is a part of that one


def default_tile(frame: tuple[int, int], size: tuple[int, int]) -> tuple[int, int]:
    """The smallest tile of the input's shape that covers `frame` in `MOST_TILES`, and no smaller than the input."""

    def scale(axis: int, count: int) -> float:
        return frame[axis] / (count - (count - 1) * OVERLAP) / size[axis]

    least = min(max(scale(0, columns), scale(1, MOST_TILES // columns), 1) for columns in range(1, MOST_TILES + 1))
    return min(math.ceil(least * size[0]), frame[0]), min(math.ceil(least * size[1]), frame[1])


def tile_for(spec: ModelSpec, frame: tuple[int, int]) -> tuple[int, int]:
    """The tile that a model learnt on, or else the default one, cut to the frame."""
    width, height = spec.tile or default_tile(frame, spec.size)
    return min(width, frame[0]), min(height, frame[1])


def tile_windows(frame: tuple[int, int], tile: tuple[int, int]) -> np.ndarray:
    """Evenly spread tiles as int (T, 4) boxes. None where one would be the whole frame."""
    starts = [
        np.linspace(0, whole - side, math.ceil((whole - side) / (side * (1 - OVERLAP)) - 1e-6) + 1).round().astype(int)
        for whole, side in zip(frame, tile, strict=True)
    ]
    windows = np.array([(x, y, x + tile[0], y + tile[1]) for y in starts[1] for x in starts[0]])
    return windows if len(windows) > 1 else windows[:0]


def merge(
    spec: ModelSpec, whole: Detections, parts: Sequence[Detections], windows: np.ndarray, frame: tuple[int, int]
) -> Detections:
    """Join what the whole frame and each of its `windows` showed. `parts` are in their own window's pixels.

    A box that a seam cuts is dropped where a neighbouring tile holds that place whole, or where a box
    that no seam cuts contains it. The pieces that remain, of objects too large for any tile, are joined.
    """
    boxes = np.concatenate([whole.boxes, *(p.boxes + w[[0, 1, 0, 1]] for p, w in zip(parts, windows, strict=True))])
    scores, labels = (np.concatenate([getattr(d, key) for d in (whole, *parts)]) for key in ("scores", "labels"))
    # Each tile less a margin at its seams; the frame's own border cuts nothing.
    margin = EDGE * np.tile(windows[:, 2:] - windows[:, :2], 2) * (1, 1, -1, -1)
    clear = np.where(windows == (0, 0, *frame), (-np.inf, -np.inf, np.inf, np.inf), windows + margin)
    own = np.repeat(clear, [len(part) for part in parts], axis=0)
    cut = np.concatenate([np.zeros(len(whole), bool), ~_contains(own, boxes[len(whole) :])])
    keep = np.flatnonzero(~cut)
    keep = keep[suppress(boxes[keep], scores[keep], labels[keep], NMS_IOU[spec.objective])]
    keep = keep[:MAX_DETECTIONS]
    return Detections(boxes[keep].astype(np.float32), scores[keep], labels[keep], spec.classes)


def _contains(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    return (outer[..., :2] <= inner[..., :2]).all(-1) & (outer[..., 2:] >= inner[..., 2:]).all(-1)
