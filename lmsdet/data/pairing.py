"""Sets that have a label file for each picture: which goes with which, and in what split."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from pathlib import Path

from tqdm import tqdm

from lmsdet.data.collector import Collector, Labels
from lmsdet.data.text import MAX_INDEX_BYTES, read_rows
from lmsdet.data.tree import Tree, key, split_named

Members = Mapping[Path, Sequence[str]]  # the splits of each picture that is in one
_PRESENCE_FLAG = re.compile(r"\s+(-1|0|1)$")  # ends each row of VOC's per-class lists
_NOTES = re.compile(r"(readme|licen[cs]e|requirements).*|(predefined_)?classes\.txt|labels\.txt", re.IGNORECASE)


def text_labels(tree: Tree) -> list[Path]:
    """The text files that are named after a picture, or lie among such files and are no list or note."""
    texts = [p for p in tree.ending(".txt") if not (_image_sets(p) or "calib" in p.parent.name or _is_list(tree, p))]
    named = {path for path in texts if tree.at(path.with_suffix("")) or tree.like(path.with_suffix(""))}
    folders = {path.parent for path in named}
    return [path for path in texts if path in named or (path.parent in folders and not _NOTES.fullmatch(path.name))]


def collect_pairs(
    tree: Tree, files: Sequence[Path], read: Callable[[Path], Labels], collector: Collector,
    members: Members | None = None, missing_is_empty: bool = False,
) -> None:  # fmt: skip
    """Add every picture that one of the label `files` belongs to, and note all that is left over.

    A folder with no label at all is left out even if `missing_is_empty`, unless the caller's `members` name it.
    """
    if not files:
        collector.note(tree.root, "has no label file that is named after one of its pictures.")
        return
    pairs = _pair(tree, files, collector)
    labelled, taken = {picture.parent for picture in chain(pairs, members or ())}, set(map(key, pairs))
    unlabelled = f"has no {files[0].suffix} label file"
    members = _members(tree, collector) if members is None else members
    pictures = [picture for picture in tree.pictures if picture.parent in labelled]
    for picture in tqdm(pictures, "Reading", unit=" pictures", delay=2, leave=False, disable=None):
        if picture not in members:
            collector.note(picture, "is in no split's list, so it is left out.")
        elif picture in pairs:
            with collector.noting(pairs[picture]):
                collector.add(picture, members[picture], pairs[picture], read(pairs[picture]))
        elif key(picture) in taken:
            collector.note(picture, "is left out: another picture of this name took the label file. Rename one.")
        elif missing_is_empty:
            collector.note(picture, f"{unlabelled}, so it counts as background. An empty file says so for sure.")
            collector.add(picture, members[picture], picture, Labels())
        else:
            collector.note(picture, f"{unlabelled}, so it is left out.")
    note_unlabelled_folders(tree, labelled, collector)


def note_unlabelled_folders(tree: Tree, labelled: set[Path], collector: Collector) -> None:
    for folder, count in Counter(picture.parent for picture in tree.pictures).items():
        if folder not in labelled:
            collector.note(folder, f"none of the pictures here ({count:,}) has a label, so they are left out.")


def _pair(tree: Tree, files: Sequence[Path], collector: Collector) -> dict[Path, Path]:
    """The label file of each picture: the one at the matching path, else the only one of its name in its split."""
    pairs: dict[Path, Path] = {}
    strays = []
    for file in files:
        if not (found := tree.at(file.with_suffix(""))):
            strays.append(file)
        elif pairs.setdefault(picture := min(found, key=lambda path: path.parent != file.parent), file) != file:
            collector.note(file, f"is left out: {picture.name} already has the labels in {pairs[picture]}.")
    for file in strays:
        splits = (tree.split_of(file), None)
        found = [path for path in tree.like(file.with_suffix("")) if path not in pairs]
        found = [path for path in found if not splits[0] or tree.split_of(path) in splits]
        if len(found) == 1:
            pairs[found[0]] = file
        elif found:
            collector.note(file, f"could belong to {found[0]} or {found[1]}. Put it beside its picture.")
        else:
            collector.note(file, "has no picture of the same name.")
    return pairs


def _members(tree: Tree, collector: Collector) -> Members:
    """A picture's splits are those of the lists above it. Where there is none, its folder's; else it is to train on."""
    lists: dict[Path, list[Path]] = defaultdict(list)
    for file in tree.ending(".txt"):
        if _is_list(tree, file):
            lists[(_image_sets(file) or file).parent].append(file)
    members: dict[Path, Sequence[str]] = {}
    covered: set[Path] = set()
    for home, files in lists.items():
        below = tree if home == tree.root else Tree(home, (path for path in tree.pictures if home in path.parents))
        if listed := _listed(below, files, collector):
            members |= listed
            covered.update(below.pictures)
    return members | {path: [tree.split_of(path) or "train"] for path in tree.pictures if path not in covered}


def _listed(tree: Tree, files: Sequence[Path], collector: Collector) -> dict[Path, list[str]]:
    """`trainval` adds to train what val does not hold. Per-class lists count only where there are no others."""
    files = [file for file in files if split_named([file.stem])] or files
    members: dict[Path, list[str]] = defaultdict(list)
    for file in sorted(files, key=lambda file: "trainval" in file.stem.lower()):
        split = split_named([file.stem, file.stem.rpartition("_")[2]]) or "train"
        held = {"train", "val"} if "trainval" in file.stem.lower() else {split}
        with collector.noting(file):
            for line, row in read_rows(file, MAX_INDEX_BYTES):
                if not (found := tree.like(row.strip('",;')) or tree.like(_PRESENCE_FLAG.sub("", row))):
                    collector.note(file, f"there is no picture {row!r:.200}.", line)
                for picture in [path for path in found if tree.split_of(path) == split] or found:
                    if held.isdisjoint(members[picture]):
                        members[picture].append(split)
    return members


def _image_sets(path: Path) -> Path | None:
    """The `ImageSets` folder that a file lies in, or one level under."""
    names = [name.lower() for name in path.parts[-2:-4:-1]]
    return path.parents[names.index("imagesets")] if "imagesets" in names else None


def _is_list(tree: Tree, path: Path) -> bool:
    if _image_sets(path):
        words = [path.stem, path.stem.rpartition("_")[2]]
        return path.parent.name.lower() in ("imagesets", "main") and bool(split_named(words))
    return bool(split_named([path.stem])) and not tree.at(path.with_suffix(""))  # train.txt may label train.jpg
