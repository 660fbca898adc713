"""Cutting a validation split, so that copies of an image, and neighbouring frames, stay on one side of it."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path

from lmsdet.data.dataset import Dataset
from lmsdet.data.formats.common.collector import SPLITS
from lmsdet.data.sequences import ends_of_runs, find_videos

VALIDATION_SHARE = 0.15
MAX_VALIDATION = 2000  # images; more would slow every epoch and tell little more


def group_copies(paths: Iterable[Path]) -> list[list[Path]]:
    """Each distinct path, in one group with those of the same bytes or, from Roboflow, the same name before `.rf.`."""
    groups = {path: [path] for path in paths}
    same_name = _shared((path for path in groups if ".rf." in path.name), lambda path: path.name.partition(".rf.")[0])
    same_length = _shared(groups, lambda path: path.stat().st_size)
    same_bytes = [copies for candidates in same_length for copies in _shared(candidates, _digest)]
    for first, *others in same_name + same_bytes:
        for other in others:
            small, large = sorted((groups[first], groups[other]), key=len)
            if small is not large:
                large += small
                groups.update(dict.fromkeys(small, large))
    return list({id(group): group for group in groups.values()}.values())


def with_validation(dataset: Dataset) -> Dataset:
    """Where there is no val split, cut one from train. Names decide, so it holds when the dataset moves."""
    train = dataset.splits.get("train")
    if not train or "val" in dataset.splits:
        return dataset
    groups = group_copies(sample.path for sample in train)
    wanted = min(max(round(VALIDATION_SHARE * len(train)), 1), MAX_VALIDATION)
    held: set[Path] = set()
    for group in _in_order_of_choice(groups, wanted / len(train)):
        if len(held) < wanted and len(held) + len(group) <= len(train) / 2:
            held.update(group)
    if not held:
        return dataset
    logging.getLogger("lmsdet").info("No val split is named, so %d of %d images are set aside.", len(held), len(train))
    cut = {"train": [s for s in train if s.path not in held], "val": [s for s in train if s.path in held]}
    others = {split: samples for split, samples in dataset.splits.items() if split != "train"}
    return Dataset(dataset.classes, cut | others, dataset.problems)


def _in_order_of_choice(groups: list[list[Path]], share: float) -> list[list[Path]]:
    """A `share` of each video's frames, in runs; and then all that are no frames, shuffled by their names."""
    others = {min(group): group for group in groups}
    chosen: list[list[Path]] = []
    total = 0
    for video in find_videos(others):
        frames = [others.pop(frame) for frame in video]
        total += len(frames)
        chosen += ends_of_runs(frames, round(share * total) - len(chosen))
    return chosen + sorted(others.values(), key=_rank)


def without_leaks(dataset: Dataset) -> Dataset:
    """An image and its copies stay only in the first of train, val and test that has one."""
    groups = group_copies(sample.path for sample in dataset)
    first_copy = {path: group[0] for group in groups for path in group}
    homes: dict[Path, str] = {}
    splits = dict(dataset.splits)
    for split in filter(splits.__contains__, SPLITS):
        splits[split] = [s for s in splits[split] if homes.setdefault(first_copy[s.path], split) == split]
    return Dataset(dataset.classes, splits, dataset.problems)


def _shared(paths: Iterable[Path], key: Callable[[Path], Hashable]) -> list[list[Path]]:
    """The groups of two or more that have the same key."""
    groups = defaultdict(list)
    for path in paths:
        groups[key(path)].append(path)
    return [group for group in groups.values() if len(group) > 1]


def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def _rank(group: list[Path]) -> bytes:
    name = min(path.stem.partition(".rf.")[0] for path in group)
    return hashlib.sha256(name.encode(errors="replace")).digest()
