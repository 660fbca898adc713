"""`read_dataset`: recognise a set's format, and read it."""

import logging
import operator
import os
from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path

from lmsdet.core.errors import DatasetError
from lmsdet.core.files import StrPath
from lmsdet.data.coco import read_coco
from lmsdet.data.collector import Collector
from lmsdet.data.copies import with_validation, without_leaks
from lmsdet.data.dataset import Dataset
from lmsdet.data.kitti import read_kitti
from lmsdet.data.pairing import text_labels
from lmsdet.data.problems import list_problems
from lmsdet.data.tree import ROLE, Tree
from lmsdet.data.yolo import NAMES_FILE, read_darknet

DatasetLike = Dataset | StrPath

PROBLEMS_LOGGED = 10
log = logging.getLogger("lmsdet")


def read_dataset(
    *paths: StrPath, classes: Iterable[str] | None = None, rename: Mapping[str, str] | None = None,
    drop_leaks: bool = False, quiet: bool = False,
) -> Dataset:  # fmt: skip
    """Read VOC, YOLO, COCO or KITTI labels from each folder or index file, and join the sets.

    `rename` maps old class names to new ones, and merges those that meet; `classes` then picks and orders them.
    `drop_leaks` leaves out of val and test each picture that has a copy in an earlier split.
    What can't be used is left out, listed in the result's `problems` and, unless `quiet`, logged.
    """
    if not paths:
        raise DatasetError("Give at least one folder of labelled pictures, or its YAML or JSON file.")
    sets = [_read_set(Path(os.path.abspath(Path(path).expanduser()))) for path in paths]  # noqa: PTH100 (keeps links)
    val_given_apart = any("val" in each.splits and "train" not in each.splits for each in sets)
    dataset = reduce(operator.add, sets if val_given_apart else map(with_validation, sets))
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


def _read_set(path: Path) -> Dataset:
    collector = Collector()
    try:
        if not path.exists():
            raise DatasetError(f"{path} does not exist. Check the path.")
        recognised = _read_folder(path, collector) if path.is_dir() else _read_index(path, collector)
    except OSError as error:
        raise DatasetError(f"{error.filename or path} can't be opened: {error.strerror}. Check the path.") from error
    if len(dataset := collector.dataset()):
        return dataset
    if recognised or dataset.problems:
        raise DatasetError(
            f"{path} has no picture that can be used.\n{list_problems(dataset.problems, PROBLEMS_LOGGED)}"
        )
    raise DatasetError(
        f"{path} is not a label set. Give the folder that holds both the pictures and their VOC, YOLO, COCO or KITTI "
        "labels, or its YAML, JSON or class-names file."
    )


def _read_folder(root: Path, collector: Collector) -> bool:
    """A folder that holds several formats is read as the first of YOLO with YAML, COCO, VOC, KITTI and Darknet."""
    from lmsdet.data.voc import read_voc  # lxml and PyYAML load only when a set is read
    from lmsdet.data.yolo_yaml import SUFFIXES, find_yaml, read_yaml

    tree = Tree(root)
    if tree.ending(*SUFFIXES) and (text_labels(tree) or not tree.pictures) and (index := find_yaml(tree)):
        read_yaml(index, collector)
        return True
    return any(read(tree, collector) for read in (read_coco, read_voc, read_kitti, read_darknet))


def _read_index(path: Path, collector: Collector) -> bool:
    from lmsdet.data.yolo_yaml import SUFFIXES, read_yaml

    suffix = path.suffix.lower()
    if suffix in SUFFIXES:
        read_yaml(path, collector)
        return True
    if suffix == ".json":
        return read_coco(_around(path), collector, [path])
    if suffix == ".data" or NAMES_FILE.fullmatch(path.name):
        return read_darknet(_around(path), collector, None if suffix == ".data" else path)
    return False


def _around(index: Path) -> Tree:
    """The set that an index file belongs to: its folder, or the one above for such a folder as `annotations`."""
    tree = Tree(index.parent)
    return Tree(index.parent.parent) if not tree.pictures and ROLE.fullmatch(index.parent.name.lower()) else tree
