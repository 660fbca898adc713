"""`Detections`: what was found in one picture."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from lmsdet.core.drawing import draw_boxes
from lmsdet.core.errors import ImageError
from lmsdet.core.images import ImageLike, as_picture

NOTEBOOK_SIDE = 1024


class Detection(NamedTuple):
    name: str
    score: float
    box: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Detections:
    """Best first. Index it with a mask, a slice or positions: `found[found.names == "person"]`.

    `boxes` is (N, 4) float x1, y1, x2, y2 in pixels of the picture as given; `labels` index `classes`.
    N may be 0. `image` is the path or array that was searched, kept for `plot`.
    """

    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    classes: tuple[str, ...]
    image: ImageLike | None = field(default=None, repr=False)

    @property
    def names(self) -> np.ndarray:
        """The class name of each detection."""
        return np.array(self.classes, object)[self.labels]

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: Any) -> Detections:
        rows = np.atleast_1d(np.arange(len(self))[index])
        return replace(self, boxes=self.boxes[rows], scores=self.scores[rows], labels=self.labels[rows])

    def __iter__(self) -> Iterator[Detection]:
        return map(Detection, self.names, self.scores.tolist(), map(tuple, self.boxes.tolist()), strict=False)

    def __repr__(self) -> str:
        return f"Detections({', '.join(f'{name} {score:.2f}' for name, score, _ in self)})"

    def to_list(self) -> list[dict[str, Any]]:
        """Ready for JSON: a `name`, `score` and `box` for each."""
        return [
            {"name": name, "score": round(score, 4), "box": [round(v, 1) for v in box]} for name, score, box in self
        ]

    def plot(self, image: ImageLike | None = None) -> Image.Image:
        """A copy of the picture with the boxes drawn. A notebook shows it; elsewhere `.save()` or `.show()` it."""
        image = self.image if image is None else image
        if image is None:
            raise ImageError("These detections carry no picture. Give it: plot(image).")
        captions = [f"{name} {score:.2f}" for name, score, _ in self]
        return draw_boxes(as_picture(image).pixels, self.boxes, self.labels, captions)

    def _repr_jpeg_(self) -> bytes | None:
        if self.image is None:
            return None
        drawn, encoded = self.plot(), io.BytesIO()
        drawn.thumbnail((NOTEBOOK_SIDE, NOTEBOOK_SIDE))
        drawn.save(encoded, "JPEG", quality=90)
        return encoded.getvalue()
