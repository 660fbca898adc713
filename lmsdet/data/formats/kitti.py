"""KITTI's `label_2`: a row an object, with its class, how cut and how hidden it is, and its box."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from lmsdet.data.formats.common import Format
from lmsdet.data.formats.common.collector import Box, Collector, Labels, class_name
from lmsdet.data.formats.common.pairing import collect_pairs, text_labels
from lmsdet.data.formats.common.text import number, read_rows, split_row
from lmsdet.data.formats.common.tree import Tree
from lmsdet.data.problems import Unusable

COLUMNS = ("truncation", "occlusion", "alpha", "left", "top", "right", "bottom")  # after the class; 3D ones follow
WIDTHS = (15, 16)  # a result has a score too


def _read_folder(tree: Tree, collector: Collector) -> bool:
    """False if the text labels, if there are any, are not KITTI's."""
    files = text_labels(tree)
    if not _are_kitti(files):
        return False

    def read(path: Path) -> Labels:
        rows = [(line, fields) for line, row in read_rows(path) if (fields := split_row(row))]
        return Labels(collector.parse(path, rows, _box))

    collect_pairs(tree, files, read, collector)
    return True


def _are_kitti(files: Sequence[Path]) -> bool:
    """By the first row that ends in a number: KITTI's starts with a word, and YOLO's with a number."""
    for path in files:
        with suppress(Unusable, OSError):
            for fields in (split_row(row) for _, row in read_rows(path)):
                if len(fields) >= 5 and fields[-1][-1].isdigit() and fields[1][-1].isdigit():
                    return len(fields) in WIDTHS and fields[0][0].isalpha()
    return False


def _box(fields: list[str]) -> Box:
    if len(fields) not in WIDTHS:
        raise Unusable(f"has {len(fields)} columns, but a KITTI row has 15. A class name can't hold spaces.")
    truncation, occlusion, _, x1, y1, x2, y2 = map(number, fields[1:], COLUMNS, strict=False)
    if fields[0].lower() == "dontcare":
        return Box("", (x1, y1, x2, y2), region=True)
    return Box(class_name(fields[0]), (x1, y1, x2, y2), truncation=truncation, occlusion=occlusion)


FORMAT = Format(_read_folder)
