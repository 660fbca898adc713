"""Formats that have a label file for each image: which goes with which."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

from tqdm import tqdm

from lmsdet.data.formats.common.collector import Collector, Labels
from lmsdet.data.formats.common.split_lists import Members, find_members, image_sets, is_list
from lmsdet.data.formats.common.tree import Tree, key, without_suffix

_NOTES = re.compile(r"(readme|licen[cs]e|requirements).*|(predefined_)?classes\.txt|labels\.txt", re.IGNORECASE)
_NOT_IMAGES = {".txt", ".xml", ".json", ".csv", ".tsv", ".yaml", ".yml", ".names", ".data", ".labels", ".md", ".ini",
               ".db", ".cache", ".py", ".ipynb", ".sh", ".zip", ".cfg", ""}  # fmt: skip


def text_labels(tree: Tree) -> list[Path]:
    """The text files that are named after an image, or lie among such files and are no list or note."""

    def may_be_label(path: Path) -> bool:
        return not (image_sets(path) or "calib" in path.parent.name or is_list(tree, path))

    texts = list(filter(may_be_label, tree.ending(".txt")))
    named = {path for path in texts if tree.labelled_by(path)}
    folders = {path.parent for path in named}
    return [path for path in texts if path in named or (path.parent in folders and not _NOTES.fullmatch(path.name))]


def collect_pairs(
    tree: Tree, files: Sequence[Path], read: Callable[[Path], Labels], collector: Collector,
    members: Members | None = None, missing_is_empty: bool = False,
) -> None:  # fmt: skip
    """Add every image that one of the label `files` belongs to, and note all that is left over.

    A folder with no label at all is left out even if `missing_is_empty`, unless the caller's `members` name it.
    """
    if not files:
        collector.note(tree.root, "has no label file that is named after one of its images.")
        return
    pairs = _pair(tree, files, collector)
    labelled = {image.parent for image in chain(pairs, members or ())}
    unlabelled = f"has no {files[0].suffix} label file"
    members = find_members(tree, collector) if members is None else members
    images = [image for image in tree.images if image.parent in labelled]
    for image in tqdm(images, "Reading", unit=" images", delay=2, leave=False, disable=None):
        if image not in members:
            collector.note(image, "is in no split's list, so it is left out.")
        elif image in pairs:
            with collector.noting(pairs[image]):
                collector.add(image, members[image], pairs[image], read(pairs[image]))
        elif any(other in pairs for other in tree.labelled_by(image, exactly=True)):
            collector.note(image, "is left out: another image of this name took the label file. Rename one.")
        elif missing_is_empty:
            collector.note(image, f"{unlabelled}, so it counts as background. An empty file says so for sure.")
            collector.add(image, members[image], image, Labels())
        else:
            collector.note(image, f"{unlabelled}, so it is left out.")
    note_left_over(tree, labelled, collector)


def note_left_over(tree: Tree, labelled: set[Path], collector: Collector) -> None:
    """Folders of images with no label, and files among the `labelled` folders' images that may be images too."""
    for folder, count in Counter(image.parent for image in tree.images).items():
        if folder not in labelled:
            collector.note(folder, f"none of the images here ({count:,}) has a label, so they are left out.")
    others = [path for path in set(tree.files).difference(tree.images) if path.suffix.lower() not in _NOT_IMAGES]
    kinds = Counter((path.parent, path.suffix.lower()) for path in others if path.parent in labelled)
    for (folder, suffix), count in sorted(kinds.items()):
        if without_suffix((suffix,)) == (suffix,):  # not the contact sheet
            collector.note(folder, f"its {suffix} files ({count:,}) are no images that lmsdet reads, and are left out.")


def _pair(tree: Tree, files: Sequence[Path], collector: Collector) -> dict[Path, Path]:
    """The label file of each image: the one at the matching path, else the only one of its name that could be."""
    pairs: dict[Path, Path] = {}
    strays = []
    for file in files:
        found = tree.labelled_by(file, exactly=True)
        if not found:
            strays.append(file)
            continue
        image = found[0] if len(found) == 1 else min(found, key=lambda path: path.parent != file.parent)
        if pairs.setdefault(image, file) != file:
            collector.note(file, f"is left out: {image.name} already has the labels in {pairs[image]}.")
    image_folders = {key(image)[:-1] for image in tree.images} if strays else set()
    for file in strays:
        found = [image for image in tree.labelled_by(file) if image not in pairs]
        if split := tree.split_of(file):
            found = [image for image in found if tree.split_of(image) in (split, None)]
        if (own := key(file)[:-1]) in image_folders:  # it has a folder of images of its own, from which one is gone
            found = [image for image in found if key(image)[: len(own)] == own]
        if len(found) == 1:
            pairs[found[0]] = file
        elif found:
            collector.note(file, f"could belong to {found[0]} or {found[1]}. Put it beside its image.")
        else:
            collector.note(file, "has no image of the same name.")
    return pairs
