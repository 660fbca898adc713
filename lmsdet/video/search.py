"""Finding things in frames: in the whole frame, and again in windows of it that show distant things larger."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from lmsdet.core.detections import Detections
from lmsdet.runtime.suppression import suppress
from lmsdet.runtime.tiling import cut_by_seams
from lmsdet.video.frames import Frame

Detect = Callable[[np.ndarray], Detections]
DetectMany = Callable[[Iterable[np.ndarray]], Iterator[Detections]]
Windows = Callable[[tuple[int, int]], np.ndarray]  # a frame's size -> int (W, 4) boxes

SAME = 0.45  # the overlap at which two looks have found one object


class Model(NamedTuple):
    """`many` gives the same results as `one`, in order, and may use several cores to do so."""

    classes: tuple[str, ...]
    one: Detect
    many: DetectMany
    windows: Windows


def search(frames: Iterable[Frame], detect: DetectMany, windows: Windows) -> Iterator[tuple[Frame, Detections]]:
    """Each frame with what is in it."""
    waiting = deque[tuple[Frame, np.ndarray]]()

    def views() -> Iterator[np.ndarray]:
        for frame in frames:
            waiting.append((frame, places := windows(frame.size)))
            yield frame.pixels
            yield from (frame.pixels[y1:y2, x1:x2] for x1, y1, x2, y2 in places)

    results = detect(views())
    for whole in results:
        frame, places = waiting.popleft()
        yield frame, _join(whole, list(islice(results, len(places))), places, frame.size)


def _join(whole: Detections, parts: Sequence[Detections], windows: np.ndarray, size: tuple[int, int]) -> Detections:
    """A box that a window's edge cuts has no true foot point, and is dropped. The frame's own edge cuts nothing."""
    if not any(parts):
        return whole
    rows = [(whole.boxes, whole.scores, whole.labels)]
    for part, window in zip(parts, windows, strict=True):
        boxes = part.boxes + window[[0, 1, 0, 1]]
        uncut = ~cut_by_seams(boxes, window, size)
        rows.append((boxes[uncut], part.scores[uncut], part.labels[uncut]))
    boxes, scores, labels = map(np.concatenate, zip(*rows, strict=True))
    return Detections(boxes.astype(np.float32), scores, labels, whole.classes)[suppress(boxes, scores, labels, SAME)]
