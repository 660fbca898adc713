"""Text files that list the images of a split, such as `ImageSets/Main/val.txt` and Darknet's `valid.txt`."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from lmsdet.data.formats.common.collector import Collector
from lmsdet.data.formats.common.text import MAX_INDEX_BYTES, read_rows
from lmsdet.data.formats.common.tree import Tree, split_named

Members = Mapping[Path, Sequence[str]]  # the splits of each image that is in one
_PRESENCE_FLAG = re.compile(r"\s+(-1|0|1)$")  # ends each row of VOC's per-class lists


def find_members(tree: Tree, collector: Collector) -> Members:
    """An image's splits are those of the lists above it. Where there is none, its folder's; else it is to train on."""
    lists: dict[Path, list[Path]] = defaultdict(list)
    for file in tree.ending(".txt"):
        if is_list(tree, file):
            lists[(image_sets(file) or file).parent].append(file)
    members: dict[Path, Sequence[str]] = {}
    covered: set[Path] = set()
    for home, files in lists.items():
        below = tree if home == tree.root else Tree(home, (path for path in tree.images if home in path.parents))
        general = [file for file in files if split_named([file.stem])]  # VOC's per-class lists add nothing to these
        if listed := read_lists(below, [(file, split_of_list(file)) for file in general or files], collector):
            members |= listed
            covered.update(below.images)
    unlisted = [path for path in tree.images if path not in covered]
    note_unnamed_folders(tree, {path.parent: path for path in unlisted}, collector)
    return members | {path: [tree.split_of(path) or "train"] for path in unlisted}


def note_unnamed_folders(tree: Tree, examples: Mapping[Path, Path], collector: Collector) -> None:
    """`examples` has an image of each folder whose split nothing but its name can tell."""
    for folder, image in examples.items():
        if not tree.split_of(image) and (sibling := tree.beside_train(folder)):
            collector.note(sibling, "names no split, so it is trained on. To hold it out, call it val or test.")


def read_lists(tree: Tree, lists: Sequence[tuple[Path, str]], collector: Collector) -> dict[Path, list[str]]:
    """Each file comes with its split. `trainval` adds to train what val does not hold."""
    members: dict[Path, list[str]] = defaultdict(list)
    for file, split in sorted(lists, key=lambda pair: (pair[1] == "test", _is_trainval(pair[0]))):
        held = {"train", "val"} if _is_trainval(file) and split == "train" else {split}
        with collector.noting(file):
            images = _listed(tree, file, split, collector)
            if split == "test" and any(image in members and _is_kitti_training(tree, image) for image in images):
                collector.note(file, "is left out: it lists KITTI's `testing` images, which have no labels.")
                continue
            for image in images:
                if held.isdisjoint(members[image]):
                    members[image].append(split)
    return members


def image_sets(path: Path) -> Path | None:
    """The `ImageSets` folder that a file lies in, or one level under."""
    names = [name.lower() for name in path.parts[-2:-4:-1]]
    return path.parents[names.index("imagesets")] if "imagesets" in names else None


def is_list(tree: Tree, path: Path) -> bool:
    if image_sets(path):
        return path.parent.name.lower() in ("imagesets", "main") and bool(split_named(_words(path)))
    return bool(split_named([path.stem])) and not tree.labelled_by(path, exactly=True)  # train.txt may label train.jpg


def _listed(tree: Tree, file: Path, split: str, collector: Collector) -> list[Path]:
    images = []
    for line, row in read_rows(file, MAX_INDEX_BYTES):
        found = tree.named(row.strip('",;')) or tree.named(_PRESENCE_FLAG.sub("", row))
        if not found:
            collector.note(file, f"there is no image {row!r:.200}.", line)
        if len(found) > 1:
            found = [path for path in found if tree.split_of(path) == split] or found
        images += found
    return images


def _words(file: Path) -> list[str]:
    return [file.stem, file.stem.rpartition("_")[2]]


def split_of_list(file: Path) -> str:
    return split_named(_words(file)) or "train"


def _is_trainval(file: Path) -> bool:
    return "trainval" in file.stem.lower()


def _is_kitti_training(tree: Tree, image: Path) -> bool:
    """KITTI numbers its training and its testing images alike, from 0."""
    return image.parent.name.lower() == "image_2" and tree.split_of(image) != "test"
