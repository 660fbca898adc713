"""YOLO's text labels, and Darknet's way to name their classes and splits. `yolo_yaml` has Ultralytics' way."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from lmsdet.core.errors import DatasetError
from lmsdet.data.formats.common import Format
from lmsdet.data.formats.common.collector import Box, Collector, Labels, class_name
from lmsdet.data.formats.common.pairing import collect_pairs, text_labels
from lmsdet.data.formats.common.shapes import enclosing, from_centre
from lmsdet.data.formats.common.split_lists import Members, read_lists
from lmsdet.data.formats.common.text import number, numbers, read_rows, split_row
from lmsdet.data.formats.common.tree import Tree, key, split_named
from lmsdet.data.problems import Problem, Unusable

NAMES_FILE = re.compile(r".*\.names|(classes|labels)\.txt|_darknet\.labels", re.IGNORECASE)
OVERHANG = 0.5  # how far past the image a fraction may reach before it is taken for pixels
BOX_FIELDS = 5  # a class, a centre and two sides
_COMMENT = re.compile(r"^(#(?!\d)|//).*|\s+#\s.*")  # `#1` and `C#` are names
_NUMBERED = re.compile(r"(\d+)\s*[:,\s]\s*(\D.*)")
Names = Mapping[int, str]
Rows = list[tuple[int, list[str]]]


def _read_folder(tree: Tree, collector: Collector, index: Path | None = None) -> bool:
    """Each label takes the nearest file of names, unless `index` is one or names one."""
    data_files = [index] if index and index.suffix.lower() == ".data" else tree.ending(".data")
    stated = _files_stated(data_files[0], tree, collector) if len(data_files) == 1 else {}
    files = [file for file in text_labels(tree) if file not in stated.values()]
    if not files:
        return False
    names_file = index if index and NAMES_FILE.fullmatch(index.name) else stated.get("names")
    sources = [names_file] if names_file else [path for path in tree.files if NAMES_FILE.fullmatch(path.name)]
    names_in = _nearest_names(sources)
    for folder in dict.fromkeys(file.parent for file in files):
        if names := names_in(folder):
            collector.declare(names.values())
    if not sources:
        collector.note(tree.root, "has no classes.txt, .names or YAML file, so the classes are named by number.")
    lists = [(file, split) for split, file in stated.items() if split != "names"]
    collect_yolo(tree, files, names_in, collector, read_lists(tree, lists, collector) or None)
    return True


def _read_index(path: Path, collector: Collector) -> bool:
    if path.suffix.lower() != ".data" and not NAMES_FILE.fullmatch(path.name):
        return False
    return _read_folder(Tree.around(path), collector, path)


def _files_stated(data_file: Path, tree: Tree, collector: Collector) -> dict[str, Path]:
    """What a `.data` file gives as `names` and as each split. Its paths are often those of another machine."""
    stated: dict[str, Path] = {}
    with collector.noting(data_file):
        for line, row in read_rows(data_file):
            setting, _, value = (part.strip() for part in row.partition("="))
            if not (role := "names" if setting.lower() == "names" else split_named([setting])):
                continue
            name = key(value)[-1]
            found = [path for path in tree.files if path.name.casefold() == name]
            if found:
                stated[role] = min(found, key=lambda path: path.parent != data_file.parent)
            else:
                collector.note(data_file, f"there is no file {value!r:.200}.", line)
    if "val" in stated and stated["val"] == stated.get("train"):  # as Darknet's users write when they have no other
        del stated["val"]
    return stated


def _nearest_names(sources: Sequence[Path]) -> Callable[[Path], Names | None]:
    lists = {source: dict(enumerate(read_names(source))) for source in sources}

    @cache
    def names_in(folder: Path) -> Names | None:
        above = [source for home in (folder, *folder.parents) for source in sources if source.parent == home]
        near = [source for source in above if source.parent == above[0].parent] or sources
        if other := next((source for source in near if lists[source] != lists[near[0]]), None):
            raise DatasetError(f"{near[0]} and {other} name different classes. Give the right file, not its folder.")
        return lists[near[0]] if near else None

    return names_in


def read_names(path: Path) -> list[str]:
    """A name a line. Comments are skipped, and so are numbers that count the lines from 0."""
    try:
        rows = [kept for _, row in read_rows(path) if (kept := _COMMENT.sub("", row))]
        numbered = [match for row in rows if (match := _NUMBERED.fullmatch(row))]
        if [int(match[1]) for match in numbered] == list(range(len(rows))):
            rows = [match[2] for match in numbered]
        return list(map(class_name, rows))
    except (Unusable, OSError) as error:
        raise DatasetError(str(Problem(path, None, str(error)))) from error


def collect_yolo(
    tree: Tree, files: Sequence[Path], names_in: Callable[[Path], Names | None], collector: Collector,
    members: Members | None = None, keypoints: bool = False,
) -> None:  # fmt: skip
    """`names_in` gives the classes for a folder of labels. With `keypoints`, a long row is a box and its points."""

    def read(path: Path) -> Labels:
        rows = [(line, fields) for line, row in read_rows(path) if (fields := split_row(row))]
        tracked = _are_tracked(rows)
        if tracked and all(fields[-1] == "1" for _, fields in rows):
            collector.note(path, "is read as boxes with a confidence and a track id, but could be triangles. Check it.")
        if tracked or keypoints:
            rows = [(line, fields[:BOX_FIELDS]) for line, fields in rows]
        return Labels(collector.parse(path, rows, partial(_box, names_in(path.parent))), fractions=True)

    collect_pairs(tree, files, read, collector, members, missing_is_empty=True)


def _are_tracked(rows: Rows) -> bool:
    """Whether rows of seven fields are boxes with a confidence and a track id, as against triangles."""
    long = [fields for _, fields in rows if len(fields) > BOX_FIELDS + 1]
    return bool(long) and all(len(fields) == 7 and fields[-1].isdecimal() and fields[-1] != "0" for fields in long)


def _box(names: Names | None, fields: list[str]) -> Box:
    label = number(fields[0], "the class")
    values = numbers(fields[1:], "a coordinate")
    if len(values) == 5:  # the last is a confidence or a track id
        values.pop()
    if len(values) < 4 or len(values) % 2:
        raise Unusable(f"has {len(values)} numbers after the class, but a box has 4 and a polygon has x y pairs.")
    if not label.is_integer() or label < 0 or (names is not None and int(label) not in names):
        raise Unusable(f"there is no class {label:g}. Classes count from 0, in the order of their names.")
    if (extreme := max(values)) > 1 + OVERHANG or (extreme := min(values)) < -OVERHANG:
        raise Unusable(
            f"holds {extreme:g}, but YOLO labels are fractions from 0 to 1. "
            "If these are pixels, divide x and width by the image's width, y and height by its height."
        )
    corners = from_centre(*values) if len(values) == 4 else enclosing(values)
    return Box(names[int(label)] if names else str(int(label)), corners)


def yolo_text(size: tuple[int, int], boxes: np.ndarray, labels: Sequence[int]) -> str:
    starts, ends = boxes[:, :2] / size, boxes[:, 2:] / size
    rows = zip(labels, np.hstack([(starts + ends) / 2, ends - starts]), strict=True)
    return "".join(f"{label} {x:.6f} {y:.6f} {w:.6f} {h:.6f}\n" for label, (x, y, w, h) in rows)


FORMAT = Format(_read_folder, _read_index)
