"""The CSV of the TensorFlow Object Detection API: a row a box, under the columns' names."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from lmsdet.core.class_names import loosely
from lmsdet.data.formats.common.collector import Box, Labels, class_name
from lmsdet.data.formats.common.index import Index, indexed_format
from lmsdet.data.formats.common.text import MAX_INDEX_BYTES, number, read_rows
from lmsdet.data.problems import Unusable

CORNERS = ("xmin", "ymin", "xmax", "ymax")
NEEDED = {"filename", "class", *CORNERS}
OTHER_NAMES = {
    **dict.fromkeys(("file", "image", "imagename", "imageid", "imagepath", "path"), "filename"),
    **dict.fromkeys(("label", "classname", "labelname", "name"), "class"),
    **dict(zip(("x1", "y1", "x2", "y2"), CORNERS, strict=True)),
}
SEPARATORS = ",;\t|"
MOST_TITLE_ROWS = 20
Row = dict[str, str]


def _read_file(file: Path, index: Index) -> bool:
    lines = read_rows(file, MAX_INDEX_BYTES, strip=False)
    by_image: dict[str, list[tuple[int, Row]]] = defaultdict(list)
    try:
        for line, row in _table(lines):
            by_image[row.get("filename", "")].append((line, row))
    except csv.Error as error:
        raise Unusable(f"is not valid CSV: {error}. Save it again.") from error

    def labels(rows: Sequence[tuple[int, Row]]) -> Labels:
        boxed = [(line, row) for line, row in rows if any(row.get(corner) for corner in CORNERS)]
        boxes = index.collector.parse(file, boxed, _box)
        if boxes and all(max(box.corners) <= 1 for _, box in boxes):
            return Labels(boxes, fractions=True)
        first = rows[0][1]
        return Labels(boxes, (_number(first, "width", "0"), _number(first, "height", "0")))

    for name, rows in by_image.items():
        index.add(file, name, partial(labels, rows))
    return bool(by_image)


def _table(lines: Sequence[tuple[int, str]]) -> Iterator[tuple[int, Row]]:
    """The rows under the first line that names the columns. None if there is no such line."""
    for start, (_, header) in enumerate(lines[:MOST_TITLE_ROWS]):
        for separator in SEPARATORS:
            names = _cells(header, separator)
            columns = _columns(names)
            if set(columns) >= NEEDED:
                for line, text in lines[start + 1 :]:
                    if (cells := _cells(text, separator)) != names:  # joined files repeat their header
                        yield line, _row(columns, cells)
                return
            if len(missing := NEEDED - set(columns)) == 1:
                raise Unusable(f"has no column named {missing.pop()}. Add it, or correct the row of column names.")


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=separator != "\t"))]


def _columns(names: Sequence[str]) -> list[str]:
    """A column's other name counts only where none has its usual one."""
    columns = list(map(loosely, names))
    for place, name in enumerate(columns):
        if name in OTHER_NAMES and OTHER_NAMES[name] not in columns:
            columns[place] = OTHER_NAMES[name]
    return columns


def _row(columns: Sequence[str], cells: Sequence[str]) -> Row:
    return dict(zip(columns, cells, strict=False)) | {"surplus": "".join(cells[len(columns) :])}


def _box(row: Row) -> Box:
    if row["surplus"]:
        raise Unusable("has more fields than there are columns. Put quotes round a field that holds the separator.")
    x1, y1, x2, y2 = (_number(row, corner) for corner in CORNERS)
    return Box(class_name(row.get("class", "")), (x1, y1, x2, y2))


def _number(row: Row, column: str, default: str = "") -> float:
    return number((row.get(column) or default).replace(",", "."), column)


FORMAT = indexed_format((".csv", ".tsv"), _read_file)
