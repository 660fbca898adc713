"""`read_dataset`: recognise a dataset's format, and read it."""

import logging
import operator
import os
from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path

from lmsdet.core.errors import DatasetError
from lmsdet.core.files import StrPath
from lmsdet.data.dataset import Dataset
from lmsdet.data.formats import FORMATS
from lmsdet.data.formats.common.collector import Collector
from lmsdet.data.formats.common.tree import Tree
from lmsdet.data.problems import Problem, list_problems
from lmsdet.data.splits import with_validation, without_leaks

DatasetLike = Dataset | StrPath

PROBLEMS_LOGGED = 10
log = logging.getLogger("lmsdet")


def read_dataset(
    *paths: StrPath, classes: Iterable[str] | None = None, rename: Mapping[str, str] | None = None,
    drop_leaks: bool = False, quiet: bool = False,
) -> Dataset:  # fmt: skip
    """Read the annotations, in any format that lmsdet knows, from each folder or index file, and join the datasets.

    `rename` maps old class names to new ones, and merges those that meet; `classes` then picks and orders them.
    `drop_leaks` leaves out of val and test each image that has a copy in an earlier split.
    What can't be used is left out, listed in the result's `problems` and, unless `quiet`, logged.
    """
    if not paths:
        raise DatasetError("Give at least one folder of labelled images, or its YAML or JSON file.")
    places = [Path(os.path.abspath(Path(path).expanduser())) for path in paths]  # noqa: PTH100 (keeps links)
    parts = list(map(_read_one, places))
    val_given_apart = any("val" in each.splits and "train" not in each.splits for each in parts)
    dataset = reduce(operator.add, parts if val_given_apart else map(with_validation, parts))
    if not any(len(sample.boxes) or len(sample.regions) for sample in dataset):
        dataset.problems += (Problem(places[0], None, "has no box in any image. Export it again with its labels."),)
    if dataset.problems and not quiet:
        listed = list_problems(dataset.problems, PROBLEMS_LOGGED)
        log.warning("Not everything could be used as it lies. `lmsdet check` lists it all.\n%s", listed)
    if drop_leaks:
        dataset = without_leaks(dataset)
    if rename:
        dataset = dataset.rename(rename)
    return dataset if classes is None else dataset.pick(classes)


def as_dataset(given: DatasetLike, *splits: str) -> Dataset:
    """A `Dataset` as it is. A path is read, and gives the first of `splits` that it has, or else all."""
    if isinstance(given, Dataset):
        return given
    if not isinstance(given, str | os.PathLike):
        raise DatasetError(f"A {type(given).__name__} was given. This needs a Dataset, or the path of one.")
    dataset = read_dataset(given)
    return next((dataset[split] for split in splits if split in dataset.splits), dataset)


def _read_one(path: Path) -> Dataset:
    collector = Collector()
    try:
        if not path.exists():
            raise DatasetError(f"{path} does not exist. Check the path.")
        recognised = _recognise(path, collector)
    except OSError as error:
        raise DatasetError(f"{error.filename or path} can't be opened: {error.strerror}. Check the path.") from error
    if len(dataset := collector.dataset()):
        return dataset
    if recognised or dataset.problems:
        raise DatasetError(f"{path} has no image that can be used.\n{list_problems(dataset.problems, PROBLEMS_LOGGED)}")
    raise DatasetError(
        f"{path} is not a dataset. Give the folder that holds both the images and their labels (VOC, YOLO, COCO, "
        "KITTI, CVAT, LabelMe, Create ML or TensorFlow's CSV), or the file that lists them."
    )


def _recognise(path: Path, collector: Collector) -> bool:
    if path.is_dir():
        tree = Tree(path)
        return any(format.read_folder(tree, collector) for format in FORMATS.values())
    return any(format.read_index(path, collector) for format in FORMATS.values())
