"""`Dataset` and `Sample`: labelled images, whatever format they came from."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, overload

import numpy as np

from lmsdet.core.class_names import match_names
from lmsdet.core.errors import DatasetError
from lmsdet.core.images import AtLeast, LoadedImage, read_image
from lmsdet.core.spec import as_classes
from lmsdet.data.problems import Problem

ANY_CLASS = -1  # the label of a region that hides objects of every class
_DROPPED = -2
_NO_REGIONS = np.zeros((0, 4), np.float32)
_PER_BOX = ("boxes", "difficult", "area", "truncation", "occlusion")


@dataclass(frozen=True, eq=False, slots=True)
class Sample:
    """One image of `size` (width, height). `boxes` is (N, 4) float32 x1, y1, x2, y2 in its pixels; N may be 0.

    `labels` index the dataset's classes. `regions` (R, 4) are crowd and DontCare areas, which teach nothing.
    The four fields from `region_labels` on are None where the format does not give them. `unknown` holds the labels
    of the classes that nobody looked for in this image: those of another dataset that it was joined to.
    """

    path: Path
    size: tuple[int, int]
    boxes: np.ndarray
    labels: np.ndarray
    difficult: np.ndarray
    regions: np.ndarray = field(default_factory=lambda: _NO_REGIONS)
    exif: bool = True  # False where the labels were drawn on the image as stored, not turned upright
    region_labels: np.ndarray | None = None  # the class of each crowd, or ANY_CLASS
    area: np.ndarray | None = None  # COCO's, of each box's mask, in square pixels
    truncation: np.ndarray | None = None  # KITTI's, from 0 to 1
    occlusion: np.ndarray | None = None  # KITTI's, from 0 to 3
    unknown: tuple[int, ...] = ()
    negative: bool = False  # from a dataset with no class at all, so background for any that it is joined to

    def ignored(self) -> tuple[np.ndarray, np.ndarray]:
        """The regions and their labels, and then the whole image once for each unknown class."""
        labels = np.full(len(self.regions), ANY_CLASS) if self.region_labels is None else self.region_labels
        if not self.unknown:
            return self.regions, labels
        whole = np.tile(np.array([0, 0, *self.size], np.float32), (len(self.unknown), 1))
        return np.concatenate([self.regions, whole]), np.concatenate([labels, self.unknown])

    def read(self, at_least: AtLeast = None) -> LoadedImage:
        """The image, turned as its labels are."""
        return read_image(self.path, at_least, self.exif)


class Dataset:
    """Iterates the samples of all its splits; `data["train"]` is one split, as a `Dataset`, and `a + b` joins two.

    `data[0]` is a sample. A slice, positions or a mask give a `Dataset`, in which each sample keeps its split.
    `problems` lists what could not be used as it lay in the files.
    """

    def __init__(
        self, classes: Sequence[str], splits: Mapping[str, Sequence[Sample]], problems: Iterable[Problem] = ()
    ) -> None:
        self.classes = tuple(classes)
        self.splits = dict(splits)
        self.problems = tuple(problems)

    def __len__(self) -> int:
        return sum(map(len, self.splits.values()))

    def __iter__(self) -> Iterator[Sample]:
        return chain.from_iterable(self.splits.values())

    @overload
    def __getitem__(self, key: int) -> Sample: ...
    @overload
    def __getitem__(self, key: str | slice | list[int] | np.ndarray) -> Dataset: ...

    def __getitem__(self, key: Any) -> Sample | Dataset:
        if isinstance(key, str):
            if key not in self.splits:
                raise DatasetError(f"This dataset has no split {key!r}. It has: {', '.join(self.splits)}.")
            return Dataset(self.classes, {key: self.splits[key]}, self.problems)
        if isinstance(key, int | np.integer):
            return self._at(range(len(self))[key])[1]
        splits: dict[str, list[Sample]] = {}
        for split, sample in map(self._at, np.arange(len(self))[key]):
            splits.setdefault(split, []).append(sample)
        return Dataset(self.classes, splits, self.problems)

    def _at(self, place: int) -> tuple[str, Sample]:
        for split, samples in self.splits.items():
            if place < len(samples):
                return split, samples[place]
            place -= len(samples)
        raise IndexError(place)

    def fingerprint(self) -> str:
        """A short hash of the images' names and lengths, and of their boxes. It holds when the dataset moves."""
        digest = hashlib.sha256()
        for sample in self:
            length = sample.path.stat().st_size if sample.path.exists() else 0
            boxes = np.rint(sample.boxes).astype(int).tolist()
            digest.update(repr((sample.path.name, length, boxes, sample.labels.tolist())).encode())
        return digest.hexdigest()[:16]

    def __repr__(self) -> str:
        sizes = [f"{name}={len(samples)}" for name, samples in self.splits.items()]
        return f"Dataset({', '.join([*sizes, f'classes={self.classes}'])})"

    def __add__(self, other: Dataset) -> Dataset:
        """Joined split by split. Classes of one name are one class; new names follow this dataset's.

        A class that one of the two lacks is unknown in its images, not background.
        """
        classes = tuple(dict.fromkeys(self.classes + other.classes))
        own, added = (each.with_classes(classes).splits for each in (self, other))
        splits = {name: [*own.get(name, ()), *added.get(name, ())] for name in own | added}
        return Dataset(classes, splits, self.problems + other.problems)

    def with_classes(self, classes: Sequence[str]) -> Dataset:
        """With labels that index `classes`.

        Those that this dataset lacks are unknown in it, and its others are dropped.
        """
        return self._relabelled(self.classes, tuple(classes))

    def rename(self, names: Mapping[str, str]) -> Dataset:
        """With classes renamed, old to new. Classes that end with the same name are merged."""
        changes = dict(zip(self._places(names), names.values(), strict=True))
        renamed = [changes.get(place, name) for place, name in enumerate(self.classes)]
        return self._relabelled(renamed, tuple(dict.fromkeys(renamed)))

    def pick(self, classes: Iterable[str]) -> Dataset:
        """With only these classes, in this order. Every image stays, and other objects become background."""
        picked = dict.fromkeys(self.classes[place] for place in self._places(as_classes(classes)))
        return self._relabelled(self.classes, tuple(picked))

    def _places(self, names: Iterable[str]) -> list[int]:
        names = list(names)
        places = match_names(names, self.classes)
        if unknown := [repr(name) for name in names if name not in places]:
            raise DatasetError(f"This dataset has no class {', '.join(unknown)}. It has: {', '.join(self.classes)}.")
        return [places[name] for name in names]

    def _relabelled(self, names: Sequence[str], classes: tuple[str, ...]) -> Dataset:
        """Class i is now called `names[i]`, and is dropped if that is not among `classes`."""
        places = {name: place for place, name in enumerate(classes)}
        table = np.array([*(places.get(name, _DROPPED) for name in names), ANY_CLASS])  # ANY_CLASS indexes the last

        @cache
        def unknown(before: tuple[int, ...]) -> tuple[int, ...]:
            known = np.delete(table[:-1], np.array(before, int))
            return tuple(np.setdiff1d(np.arange(len(classes)), known).tolist())

        def relabel(sample: Sample) -> Sample:
            if sample.negative or not self.classes:
                return replace(sample, negative=True)
            return _relabel(sample, table, unknown(sample.unknown))

        splits = {split: list(map(relabel, samples)) for split, samples in self.splits.items()}
        return Dataset(classes, splits, self.problems)


def _relabel(sample: Sample, table: np.ndarray, unknown: tuple[int, ...]) -> Sample:
    labels = table[sample.labels]
    keep = labels != _DROPPED
    changes = {name: values[keep] for name in _PER_BOX if (values := getattr(sample, name)) is not None}
    if sample.region_labels is not None:
        crowds = table[sample.region_labels]
        changes |= {"regions": sample.regions[crowds != _DROPPED], "region_labels": crowds[crowds != _DROPPED]}
    return replace(sample, labels=labels[keep], unknown=unknown, **changes)
