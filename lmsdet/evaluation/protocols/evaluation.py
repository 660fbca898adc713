"""A whole dataset's labels and detections as flat columns, so that scoring needs no loop over images."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lmsdet.core import boxes as bx
from lmsdet.core.class_names import match_names
from lmsdet.core.detections import Detections
from lmsdet.core.errors import DatasetError
from lmsdet.data.dataset import ANY_CLASS, Dataset, Sample

PAIRS_AT_ONCE = 50_000  # stays in the cache, and bounds the memory that crowded images take
LEAST_LIMIT = 300  # detections of an image that are scored
DETECTIONS_EACH = 3  # for each object, where that makes more
Measure = Callable[[np.ndarray, np.ndarray], np.ndarray]


def scoring_limit(samples: Iterable[Sample]) -> int:
    """How many detections of an image to score: far down the list they cost time, and add nothing to an AP."""
    return max(LEAST_LIMIT, DETECTIONS_EACH * max((len(sample.boxes) for sample in samples), default=0))


class Boxes(NamedTuple):
    """For each of N boxes: the places of its image and of its class in the dataset, and its corners."""

    images: np.ndarray
    labels: np.ndarray
    corners: np.ndarray

    def take(self, rows: np.ndarray) -> Boxes:
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Boxes(*(column.take(rows, 0) for column in self))  # several times faster than indexing


class Pairs(NamedTuple):
    """Rows of two `Boxes` that overlap, ordered by the first and then the second."""

    first: np.ndarray
    second: np.ndarray
    overlap: np.ndarray

    def take(self, rows: np.ndarray) -> Pairs:
        return Pairs(*(column[rows] for column in self))

    def best(self) -> Pairs:
        """Each first box's largest overlap; of equals, the earliest."""
        order = np.lexsort((-self.overlap, self.first))
        return self.take(order[np.unique(self.first[order], return_index=True)[1]])


class Evaluation:
    """`truth` and `regions` are in the dataset's order; `found` and its `scores` are best first, ties in that order.

    Classes are matched by name. Detections of a class that the dataset lacks are dropped, and `known` marks the
    dataset's
    classes that the model has.
    """

    def __init__(self, dataset: Dataset, detections: Sequence[Detections]) -> None:
        self.classes, self.samples = dataset.classes, list(dataset)
        if len(detections) != len(self.samples):
            raise DatasetError(f"There are {len(detections)} results for {len(dataset)} images. Give one for each.")
        tables = {names: class_table(names, dataset) for names in {found.classes for found in detections}}
        self.known = np.isin(np.arange(len(self.classes)), _joined(tables.values(), int))
        self.truth = _boxes([sample.labels for sample in self.samples], [sample.boxes for sample in self.samples])
        ignored = [sample.ignored() for sample in self.samples]
        self.regions = _boxes([labels for _, labels in ignored], [regions for regions, _ in ignored])
        self.difficult = _joined((sample.difficult for sample in self.samples), bool)
        found = _boxes([tables[one.classes][one.labels] for one in detections], [one.boxes for one in detections])
        scores = _joined((one.scores for one in detections), float)
        order = np.argsort(-scores, kind="stable")
        order = order[found.labels[order] >= 0]
        self.found, self.scores = found.take(order), scores[order]

    def column(self, field: str) -> np.ndarray:
        """An optional field of the samples for each box of `truth`: NaN where the format did not give it."""
        given = ((getattr(sample, field), len(sample.boxes)) for sample in self.samples)
        return _joined((np.full(count, np.nan) if values is None else values for values, count in given), np.float32)

    def in_regions(self, passes: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """For each detection, whether its share inside a DontCare area, or a crowd of its class, `passes`."""
        pairs = overlapping(self.found, self.regions, bx.TINY, share_inside)
        labels = self.regions.labels[pairs.second]
        applies = (labels == ANY_CLASS) | (labels == self.found.labels[pairs.first])
        return np.bincount(pairs.first[applies & passes(pairs.overlap)], minlength=len(self.scores)) > 0


def class_table(names: Sequence[str], dataset: Dataset) -> np.ndarray:
    """The place of each of a model's classes among the dataset's, or -1. At least one must be there."""
    places = match_names(names, dataset.classes)
    if not places:
        raise DatasetError(
            f"The dataset's classes ({', '.join(dataset.classes)}) are none of the model's ({', '.join(names)}). "
            "Rename the dataset's to match: --rename OLD=NEW, or rename= in read_dataset."
        )
    return np.array([places.get(name, -1) for name in names])


def share_inside(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The share of each box `a` that lies in its box `b`."""
    return bx.intersection(a, b) / np.maximum(bx.area(a), bx.TINY)


def overlapping(a: Boxes, b: Boxes, at_least: float, measure: Measure = bx.iou, same_class: bool = False) -> Pairs:
    """The pairs of boxes in one image whose overlap is `at_least` this. `b` must be in the dataset's order."""
    in_image = np.bincount(b.images, minlength=a.images.max(initial=0) + 1)
    starts, counts = (np.cumsum(in_image) - in_image)[a.images], in_image[a.images]
    before = np.cumsum(counts) - counts
    cuts = np.flatnonzero(np.diff(before // PAIRS_AT_ONCE)) + 1
    parts = []
    for low, high in pairwise([0, *cuts, len(counts)]):
        first = np.repeat(np.arange(low, high), counts[low:high])
        second = starts[first] + np.arange(len(first)) + before[low : low + 1] - before[first]
        if same_class:
            same = a.labels[first] == b.labels[second]
            first, second = first[same], second[same]
        pairs = Pairs(first, second, measure(a.corners.take(first, 0), b.corners.take(second, 0)))
        parts.append(pairs.take(pairs.overlap >= at_least))
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def rows_by_class(labels: np.ndarray, count: int) -> list[np.ndarray]:
    """The rows of each of `count` classes, in their order."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels, minlength=count))[:-1])


def _joined(arrays: Iterable[np.ndarray], dtype: type) -> np.ndarray:
    return np.concatenate([np.zeros(0, dtype), *arrays]).astype(dtype, copy=False)


def _boxes(labels: Sequence[np.ndarray], corners: Sequence[np.ndarray]) -> Boxes:
    images = np.repeat(np.arange(len(labels), dtype=np.int64), [len(each) for each in labels])
    return Boxes(images, _joined(labels, int), np.concatenate([np.zeros((0, 4)), *corners]))
