"""YOLO's text labels, with a YAML file, a file of class names, or neither."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

from lmsdet.core.errors import DatasetError
from lmsdet.data.collector import Box, Collector, Labels, class_name
from lmsdet.data.pairing import Members, collect_pairs, text_labels
from lmsdet.data.problems import Problem, Unusable
from lmsdet.data.text import number, numbers, read_rows, split_row
from lmsdet.data.tree import Tree

NAMES_FILE = re.compile(r".*\.names|(classes|labels)\.txt|_darknet\.labels", re.IGNORECASE)
OVERHANG = 0.5  # how far past the picture a fraction may reach before it is taken for pixels
Names = Mapping[int, str]


def read_darknet(tree: Tree, collector: Collector, names_file: Path | None = None) -> bool:
    """Labels with no YAML file. Each takes the nearest file of names. False if there are no text labels."""
    files = text_labels(tree)
    if not files:
        return False
    sources = [names_file] if names_file else [path for path in tree.ending("") if NAMES_FILE.fullmatch(path.name)]
    lists = {source: dict(enumerate(read_names(source))) for source in sources}

    @cache
    def nearest(folder: Path) -> Names | None:
        above = [source for home in (folder, *folder.parents) for source in sources if source.parent == home]
        near = [source for source in above if source.parent == above[0].parent] or sources
        if other := next((source for source in near if lists[source] != lists[near[0]]), None):
            raise DatasetError(f"{near[0]} and {other} name different classes. Give the right file, not its folder.")
        return lists[near[0]] if near else None

    for folder in dict.fromkeys(file.parent for file in files):
        if names := nearest(folder):
            collector.declare(names.values())
    if not sources:
        collector.note(tree.root, "has no classes.txt, .names or YAML file, so the classes are named by number.")
    collect_yolo(tree, files, nearest, collector)
    return True


def read_names(path: Path) -> list[str]:
    """A name a line."""
    try:
        return [class_name(row) for _, row in read_rows(path)]
    except (Unusable, OSError) as error:
        raise DatasetError(str(Problem(path, None, str(error)))) from error


def collect_yolo(
    tree: Tree, files: Sequence[Path], names_in: Callable[[Path], Names | None], collector: Collector,
    members: Members | None = None, keypoints: bool = False,
) -> None:  # fmt: skip
    """`names_in` gives the classes for a folder of labels. With `keypoints`, a long row is a box and its points."""

    def read(path: Path) -> Labels:
        end = 5 if keypoints else None
        rows = [(line, fields[:end]) for line, row in read_rows(path) if (fields := split_row(row))]
        return Labels(collector.parse(path, rows, partial(_box, names_in(path.parent))), fractions=True)

    collect_pairs(tree, files, read, collector, members, missing_is_empty=True)


def _box(names: Names | None, fields: list[str]) -> Box:
    label = number(fields[0], "the class")
    values = numbers(fields[1:], "a coordinate")
    if len(values) < 4 or len(values) % 2:
        raise Unusable(f"has {len(values)} numbers after the class, but a box has 4 and a polygon has x y pairs.")
    if not label.is_integer() or label < 0 or (names is not None and int(label) not in names):
        raise Unusable(f"there is no class {label:g}. Classes count from 0, in the order of their names.")
    if (extreme := max(values)) > 1 + OVERHANG or (extreme := min(values)) < -OVERHANG:
        raise Unusable(
            f"holds {extreme:g}, but YOLO labels are fractions from 0 to 1. "
            "If these are pixels, divide x and width by the picture's width, y and height by its height."
        )
    if len(values) == 4:
        x, y, width, height = values
        corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    else:
        corners = min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
    return Box(names[int(label)] if names else str(int(label)), corners)
