"""Small objects in large frames: tiles or crops are searched beside the whole frame, and merged into one result."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from lmsdet.core import boxes as bx
from lmsdet.core.detections import Detections
from lmsdet.runtime.suppression import suppress

OVERLAP = 0.2  # of a tile's side, at least; an object smaller than this is whole in some tile
MOST_TILES = 6  # of a default grid
EDGE = 0.02  # of a tile's side: how far off a box may be, so one this near a seam is taken to be cut by it
INSIDE = 0.7  # a cut box with this share inside another of its class is a part of that one
MOST_JOINED = 1000  # pieces, as each is compared with every other. Those of less confidence stay as they are
RIVAL = 0.5  # a box can stand for a piece, or join it, with this share of the piece's score


def default_tile(frame: tuple[int, int], size: tuple[int, int]) -> tuple[int, int]:
    """The smallest tile of the input's shape that covers `frame` in `MOST_TILES`, and no smaller than the input."""

    def scale(axis: int, count: int) -> float:
        return frame[axis] / (count - (count - 1) * OVERLAP) / size[axis]

    least = min(max(scale(0, columns), scale(1, MOST_TILES // columns), 1) for columns in range(1, MOST_TILES + 1))
    return min(math.ceil(least * size[0]), frame[0]), min(math.ceil(least * size[1]), frame[1])


def typical_tile(frames: Sequence[tuple[int, int]], size: tuple[int, int]) -> tuple[int, int]:
    """The default tile of the middle one of `frames`, by area: what a model learns on."""
    return default_tile(sorted(frames, key=math.prod)[len(frames) // 2], size)


def tile_for(learnt: tuple[int, int] | None, size: tuple[int, int], frame: tuple[int, int]) -> tuple[int, int]:
    """The tile that a model `learnt` on, or else the default one for an input of `size`, cut to the frame."""
    width, height = learnt or default_tile(frame, size)
    return min(width, frame[0]), min(height, frame[1])


def tile_windows(frame: tuple[int, int], tile: tuple[int, int]) -> np.ndarray:
    """Evenly spread tiles as int (T, 4) boxes. None where one would be the whole frame."""
    starts = [
        np.linspace(0, whole - side, math.ceil((whole - side) / (side * (1 - OVERLAP)) - 1e-6) + 1).round().astype(int)
        for whole, side in zip(frame, tile, strict=True)
    ]
    windows = np.array([(x, y, x + tile[0], y + tile[1]) for y in starts[1] for x in starts[0]])
    return windows if len(windows) > 1 else windows[:0]


def cut_by_seams(boxes: np.ndarray, windows: np.ndarray, frame: tuple[int, int]) -> np.ndarray:
    """Which boxes (N, 4) reach an edge of their window, (N, 4) or (4,). The frame's own border cuts nothing."""
    return ((abs(boxes - windows) < _slack(windows)) & (windows != (0, 0, *frame))).any(-1)


def _slack(windows: np.ndarray) -> np.ndarray:
    return EDGE * np.tile(windows[..., 2:] - windows[..., :2], 2)


def search(
    detect: Callable[[np.ndarray], Detections], pixels: np.ndarray, windows: np.ndarray, iou: float,
    keep_cut: bool = True,
) -> Detections:  # fmt: skip
    """What `detect` finds in a whole frame and in its `windows`, int (W, 4). The rest is as for `merge`."""
    whole = detect(pixels)
    parts = [detect(pixels[y1:y2, x1:x2]) for x1, y1, x2, y2 in windows]
    return merge(whole, parts, windows, (pixels.shape[1], pixels.shape[0]), iou, keep_cut) if parts else whole


def merge(
    whole: Detections, parts: Sequence[Detections], windows: np.ndarray, frame: tuple[int, int], iou: float,
    keep_cut: bool = True,
) -> Detections:  # fmt: skip
    """Join what the whole frame and each of its `windows` showed. `parts` are in their own window's pixels.

    A box that a seam cuts is dropped where a whole box holds it. The pieces that remain, of objects too
    large for a tile and too small for the whole frame, are joined across their seams, or dropped unless `keep_cut`.
    Boxes that overlap by more than `iou` are one object.
    """
    views = np.repeat([(0, 0, *frame), *windows], [len(found) for found in (whole, *parts)], axis=0)
    boxes, scores, labels = (
        np.concatenate([getattr(found, key) for found in (whole, *parts)]) for key in ("boxes", "scores", "labels")
    )
    boxes = (boxes + views[:, [0, 1, 0, 1]]).astype(np.float32)
    cut = cut_by_seams(boxes, views, frame)

    def best_of(rows: np.ndarray) -> np.ndarray:
        return rows[suppress(boxes[rows], scores[rows], labels[rows], iou)]

    entire, pieces = best_of(np.flatnonzero(~cut)), np.flatnonzero(cut & keep_cut)
    pieces, weak_pieces = np.split(pieces[np.argsort(-scores[pieces], kind="stable")], [MOST_JOINED])
    roomy = boxes[entire] + _slack(views[entire]) * (-1, -1, 1, 1)
    held = bx.intersection(boxes[pieces, None], roomy) >= INSIDE * bx.area(boxes[pieces, None])
    held &= (labels[pieces, None] == labels[entire]) & (scores[entire] >= RIVAL * scores[pieces, None])
    pieces = _join(pieces[~held.any(1)], boxes, scores, labels, views)
    keep = best_of(np.concatenate([entire, pieces, weak_pieces]))
    return Detections(boxes[keep], scores[keep], labels[keep], whole.classes, size=frame)


def _join(
    pieces: np.ndarray, boxes: np.ndarray, scores: np.ndarray, labels: np.ndarray, views: np.ndarray
) -> np.ndarray:
    """Grow the best piece of each object over its others, in `boxes`, and return those best pieces.

    Two pieces are one object if they agree inside the strip that both their tiles see.
    """
    own, tiles = boxes[pieces], views[pieces]
    seen = np.clip(own[:, None], tiles[:, [0, 1, 0, 1]], tiles[:, [2, 3, 2, 3]])  # [i, j]: piece i in j's tile
    linked = (bx.iou(seen, seen.swapaxes(0, 1)) >= 0.5) & (tiles[:, None] != tiles).any(-1)
    linked &= (labels[pieces, None] == labels[pieces]) & (scores[pieces] >= RIVAL * scores[pieces, None])
    free, leaders = np.ones(len(pieces), bool), []
    for leader in range(len(pieces)):
        if not free[leader]:
            continue
        group, free[leader] = [leader], False
        for member in group:  # which grows, for an object that crosses several seams
            joined = np.flatnonzero(linked[member] & free)
            free[joined] = False
            group += joined.tolist()
        boxes[pieces[leader]] = *own[group, :2].min(0), *own[group, 2:].max(0)
        leaders.append(leader)
    return pieces[leaders]
