"""`Dataset` and `Sample`: labelled pictures, whatever format they came from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np

from lmsdet.core.errors import DatasetError
from lmsdet.core.images import Picture, read_image


@dataclass(frozen=True, eq=False)
class Sample:
    """One picture of `size` (width, height). `boxes` is (N, 4) float32 x1, y1, x2, y2 in its pixels; N may be 0.

    `regions` (R, 4) are crowd and DontCare areas, which teach nothing.
    """

    path: Path
    size: tuple[int, int]
    boxes: np.ndarray
    labels: np.ndarray
    difficult: np.ndarray
    regions: np.ndarray = field(default_factory=lambda: np.zeros((0, 4), np.float32))
    exif: bool = True  # False where the labels were drawn on the picture as stored, not turned upright

    def read(self, at_least: tuple[float, float] | None = None) -> Picture:
        """The picture, turned as its labels are."""
        return read_image(self.path, at_least, self.exif)


class Dataset:
    """Iterates the samples of all its splits; `data["train"]` is one split, as a `Dataset`."""

    def __init__(self, classes: Sequence[str], splits: Mapping[str, Sequence[Sample]]) -> None:
        self.classes = tuple(classes)
        self.splits = dict(splits)

    def __len__(self) -> int:
        return sum(map(len, self.splits.values()))

    def __iter__(self) -> Iterator[Sample]:
        return chain.from_iterable(self.splits.values())

    def __getitem__(self, split: str) -> "Dataset":
        if split not in self.splits:
            raise DatasetError(f"This set has no split {split!r}. It has: {', '.join(self.splits)}.")
        return Dataset(self.classes, {split: self.splits[split]})
