"""From the boxes that a reader finds to checked samples: the rules that all formats share."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lmsdet.core.decoding import Header, read_header
from lmsdet.core.errors import ImageError
from lmsdet.data.dataset import ANY_CLASS, Dataset, Sample
from lmsdet.data.problems import Problem, Unusable

MAX_BOXES = 20_000  # an image; the densest crowd and aerial datasets stay under it
SPLITS = ("train", "val", "test")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class Box(NamedTuple):
    """`corners` is x1, y1, x2, y2. A `region` is a crowd of `name`, or hides every class if it has no name."""

    name: str
    corners: tuple[float, float, float, float]
    difficult: bool = False
    region: bool = False
    area: float | None = None
    truncation: float | None = None
    occlusion: float | None = None


class Labels(NamedTuple):
    """One image's boxes, each after its line number, and the `size` that the file states for the image."""

    boxes: Sequence[tuple[int | None, Box]] = ()
    size: tuple[float, float] | None = None
    fractions: bool = False  # the corners are shares of the image's sides, not pixels


def class_name(text: str) -> str:
    """Without the differences that can't be seen: stray spaces, and how accents are encoded."""
    name = unicodedata.normalize("NFC", " ".join(text.split()))
    if not name or _CONTROL.search(name):
        raise Unusable(f"the class name {name!r:.40} is empty or holds control characters.")
    return name


class Collector:
    """Gathers one dataset's samples and problems."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self._splits: dict[str, list[Sample]] = {}
        self._labels: dict[str, int] = {}
        self._declared = False

    def note(self, path: Path, cause: str, line: int | None = None) -> None:
        self.problems.append(Problem(path, line, cause))

    @contextmanager
    def noting(self, path: Path, line: int | None = None) -> Iterator[None]:
        """Leave the block and note the cause, if what it reads from `path` can't be used."""
        try:
            yield
        except Unusable as error:
            self.note(path, str(error), error.line or line)
        except OSError as error:
            self.note(path, f"can't be opened: {error.strerror}.")

    def declare(self, classes: Iterable[str]) -> None:
        """Keep these classes in this order, boxes or not. Where none are declared, they are sorted by name."""
        self._declared = True
        for name in classes:
            self._label(name)

    def parse[Row](
        self, path: Path, rows: Sequence[tuple[int | None, Row]], parse: Callable[[Row], Box]
    ) -> list[tuple[int | None, Box]]:
        """The box of each numbered row that can be used."""
        if len(rows) > MAX_BOXES:
            raise Unusable(f"has {len(rows):,} boxes for one image, past the limit of {MAX_BOXES:,}. Cut it up.")
        boxes = []
        for line, row in rows:
            with self.noting(path, line):
                boxes.append((line, parse(row)))
        if rows and not boxes:  # as background, the image would teach that its objects are none
            raise Unusable("no box of the image can be used, so it is left out.")
        return boxes

    def add(self, image: Path, splits: Iterable[str], source: Path, labels: Labels) -> None:
        """Add an image, whose `labels` came from the file `source`, to each of `splits`."""
        try:
            header = read_header(image)
        except ImageError as error:
            self.problems.append(Problem.of_image(image, error))
            return
        drawn_unturned = labels.size == header.stored_size and header.stored_size != header.size()
        exif = not drawn_unturned
        width, height = size = header.size(exif)
        x, y = size if labels.fractions else self._scale(image, header, source, labels)

        def fitted(box: Box) -> Box:
            x1, y1, x2, y2 = box.corners
            cut = max(x1 * x, 0), max(y1 * y, 0), min(x2 * x, width), min(y2 * y, height)
            if cut[2] <= cut[0] or cut[3] <= cut[1]:
                where = ", ".join(f"{value:g}" for value in box.corners)
                raise Unusable(f"the box ({where}) has no area inside the {width}x{height} image {image.name}.")
            return box._replace(corners=cut, area=box.area and box.area * x * y)

        boxes = [box for _, box in self.parse(source, labels.boxes, fitted)]
        distinct = list(dict.fromkeys(boxes))
        if len(distinct) < len(boxes):
            self.note(source, f"repeats boxes of {image.name} ({len(boxes) - len(distinct)}). Each counts once.")
        sample = self._sample(image, size, exif, distinct)
        for split in splits:
            self._splits.setdefault(split, []).append(sample)

    def dataset(self) -> Dataset:
        splits = {split: self._splits[split] for split in SPLITS if split in self._splits}
        dataset = Dataset(list(self._labels), splits, dict.fromkeys(self.problems))
        return dataset if self._declared else dataset.pick(sorted(self._labels))

    def _label(self, name: str) -> int:
        return self._labels.setdefault(name, len(self._labels))

    def _scale(self, image: Path, header: Header, source: Path, labels: Labels) -> tuple[float, float]:
        """LoadedImage pixels to a label pixel. They differ where the image was resized after it was labelled."""
        width, height = header.size()
        if not labels.size or min(labels.size) <= 0 or labels.size in (header.size(), header.stored_size):
            return 1, 1
        mismatch = f"states a size of {labels.size[0]:g}x{labels.size[1]:g}, but {image.name} is {width}x{height}"
        x, y = width / labels.size[0], height / labels.size[1]
        reach = np.max([(0, 0), *(box.corners[2:] for _, box in labels.boxes)], axis=0) - 1
        if math.isclose(x, y, rel_tol=0.01) and (reach <= labels.size).all():
            self.note(source, f"{mismatch}. Its boxes are scaled to the image.")
            return x, y
        if (reach > (width, height)).any():
            raise Unusable(f"{mismatch}, and the boxes don't fit it. Restore the image, or label it again.")
        self.note(source, f"{mismatch}. Its boxes are used as written; check them.")
        return 1, 1

    def _sample(self, image: Path, size: tuple[int, int], exif: bool, found: Sequence[Box]) -> Sample:
        boxes, regions = [box for box in found if not box.region], [box for box in found if box.region]
        extras: dict[str, Any] = {
            name: np.array(values, np.float32)
            for name in ("area", "truncation", "occlusion")
            if (values := [getattr(box, name) for box in boxes]) and None not in values
        }
        labels = np.array([self._label(box.name) for box in boxes], int)
        difficult = np.array([box.difficult for box in boxes], bool)
        sample = Sample(image, size, _corners(boxes), labels, difficult, exif=exif, **extras)
        if not regions:
            return sample
        crowds = np.array([self._label(box.name) if box.name else ANY_CLASS for box in regions])
        return replace(sample, regions=_corners(regions), region_labels=crowds)


def _corners(boxes: Sequence[Box]) -> np.ndarray:
    return np.array([box.corners for box in boxes], np.float32) if boxes else np.zeros((0, 4), np.float32)
