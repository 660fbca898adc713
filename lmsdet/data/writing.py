"""A whole dataset, written as VOC, YOLO or COCO with copies of its images."""

import logging
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from lmsdet.core.errors import DatasetError
from lmsdet.core.files import StrPath
from lmsdet.core.writing import any_file, replacing
from lmsdet.data.dataset import Dataset
from lmsdet.data.formats import FORMATS
from lmsdet.data.formats.common import Stems
from lmsdet.data.reading import DatasetLike, as_dataset

WRITERS = {name: format.write for name, format in FORMATS.items() if format.write}

log = logging.getLogger("lmsdet")


def convert(dataset: DatasetLike, out: StrPath, to: str) -> None:
    """Write a dataset to the new folder `out`, as `voc`, `yolo` or `coco`. What that format can't hold is reported."""
    out, to = Path(out).expanduser(), to.lower()
    if to not in WRITERS:
        raise DatasetError(f"There is no format {to!r} to write. Choose one of: {', '.join(WRITERS)}.")
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise DatasetError(f"{out} is not empty. Choose a new folder.")
    dataset = as_dataset(dataset)
    with replacing(out.resolve(), any_file) as scratch:
        WRITERS[to](dataset, _stems(dataset), scratch)
    for loss in _losses(dataset, to):
        log.warning("%s has no place for %s.", to.upper(), loss)


def _losses(dataset: Dataset, to: str) -> Iterator[str]:
    if to != "voc" and (difficult := sum(int(sample.difficult.sum()) for sample in dataset)):
        yield f"the mark of {difficult:,} difficult boxes, so they are ordinary ones"
    if to != "coco" and (regions := sum(len(sample.ignored()[0]) for sample in dataset)):
        yield f"{regions:,} ignored regions, so what lies in them is background. COCO keeps them"
    if any(sample.truncation is not None for sample in dataset):
        yield "KITTI's truncation and occlusion"
    used = {label for sample in dataset for label in sample.labels.tolist()}
    if to == "voc" and (unused := [name for label, name in enumerate(dataset.classes) if label not in used]):
        yield f"classes with no box: {', '.join(unused)}"


def _stems(dataset: Dataset) -> Stems:
    """Its own, with a number where another image has that. VOC's lists can't hold a space."""
    stems: dict[Path, str] = {}
    taken: set[str] = set()
    numbers = count(2)
    for path in dict.fromkeys(sample.path for sample in dataset):
        stem = own = "_".join(path.stem.split())
        while stem.casefold() in taken:
            stem = f"{own}-{next(numbers)}"
        taken.add(stem.casefold())
        stems[path] = stem
    return stems
