"""`Detections`: what was found in one image."""

import io
import json
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from lmsdet.core.drawing import draw_boxes
from lmsdet.core.errors import ImageError
from lmsdet.core.files import StrPath
from lmsdet.core.images import ImageLike, as_image, write_drawing
from lmsdet.core.writing import any_file, write_file

NOTEBOOK_SIDE = 1024


class Detection(NamedTuple):
    name: str
    score: float
    box: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Detections:
    """Best first. Index it with a mask, a slice or positions: `found[found.names == "person"]`.

    `boxes` is (N, 4) float x1, y1, x2, y2 in pixels of the image as given; `labels` index `classes`.
    N may be 0. `image` is the path or array that was searched, kept for `plot`, and `size` its (width, height).
    Results of `Detector.stream` name their `source`, and those of a video their `frame` from 0 and `time` in seconds.
    With tracking, `ids` (N,) numbers the objects from 1.
    """

    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    classes: tuple[str, ...]
    image: ImageLike | None = field(default=None, repr=False)
    size: tuple[int, int] | None = None
    source: str | None = None
    frame: int | None = None
    time: float | None = None
    ids: np.ndarray | None = None

    @property
    def names(self) -> np.ndarray:
        """The class name of each detection."""
        return np.array(self.classes, object)[self.labels]

    @property
    def xywh(self) -> np.ndarray:
        """(N, 4) left, top, width and height, as in COCO and OpenCV."""
        return np.hstack([self.boxes[:, :2], self.boxes[:, 2:] - self.boxes[:, :2]])

    @property
    def normalised(self) -> np.ndarray:
        """`boxes` as fractions of the image's width and height."""
        size = self.size or as_image(self._image(None)).size
        return self.boxes / np.array(size * 2, np.float32)

    def counts(self) -> dict[str, int]:
        """By class name, the commonest first."""
        return dict(Counter(self.names).most_common())

    def crops(self, image: ImageLike | None = None) -> list[np.ndarray]:
        """A copy of the RGB pixels in each box."""
        pixels = as_image(self._image(image)).pixels
        corners = np.hstack([np.floor(self.boxes[:, :2]), np.ceil(self.boxes[:, 2:])]).clip(0).astype(int)
        return [pixels[y1:y2, x1:x2].copy() for x1, y1, x2, y2 in corners]

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: Any) -> Detections:
        rows = np.atleast_1d(np.arange(len(self))[index])
        ids = None if self.ids is None else self.ids[rows]
        return replace(self, boxes=self.boxes[rows], scores=self.scores[rows], labels=self.labels[rows], ids=ids)

    def __iter__(self) -> Iterator[Detection]:
        return map(Detection, self.names, self.scores.tolist(), map(tuple, self.boxes.tolist()), strict=False)

    def __repr__(self) -> str:
        return f"Detections({', '.join(f'{name} {score:.2f}' for name, score, _ in self)})"

    def to_list(self) -> list[dict[str, Any]]:
        """Ready for JSON: a `name`, `score` and `box` for each, and with tracking an `id`."""
        rows: list[dict[str, Any]] = [
            {"name": name, "score": round(score, 4), "box": [round(v, 1) for v in box]} for name, score, box in self
        ]
        if self.ids is not None:
            for row, number in zip(rows, self.ids.tolist(), strict=True):
                row["id"] = number
        return rows

    def plot(self, image: ImageLike | None = None) -> Image.Image:
        """A copy of the image with the boxes drawn. A notebook shows it; elsewhere `.save()` or `.show()` it."""
        captions = [f"{name} {score:.2f}" for name, score, _ in self]
        if self.ids is not None:
            captions = [f"#{number} {caption}" for number, caption in zip(self.ids, captions, strict=True)]
        return draw_boxes(as_image(self._image(image)).pixels, self.boxes, self.labels, captions)

    def save(self, path: StrPath, image: ImageLike | None = None) -> None:
        """Write `plot` to an image file, or `to_list` to a `.json` file."""
        if Path(path).suffix.lower() == ".json":
            write_file(path, json.dumps(self.to_list()), any_file)
        else:
            inputs = [each for each in (image, self.image) if isinstance(each, str | os.PathLike)]
            write_drawing(path, self.plot(image), any_file, inputs)

    def to_supervision(self) -> Any:
        """As a `supervision.Detections`, for that library's annotators, trackers and zones."""
        import supervision

        names: dict[str, Any] = {"class_name": self.names.astype(str)}
        return supervision.Detections(
            xyxy=self.boxes, confidence=self.scores, class_id=self.labels, tracker_id=self.ids, data=names
        )

    def _image(self, given: ImageLike | None) -> ImageLike:
        image = self.image if given is None else given
        if image is None:
            raise ImageError("These detections carry no image. Give it, as in plot(image).")
        return image

    def _repr_jpeg_(self) -> bytes | None:
        if self.image is None:
            return None
        drawn, encoded = self.plot(), io.BytesIO()
        drawn.thumbnail((NOTEBOOK_SIDE, NOTEBOOK_SIDE))
        drawn.save(encoded, "JPEG", quality=90)
        return encoded.getvalue()
