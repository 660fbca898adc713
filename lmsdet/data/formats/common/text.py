"""Label files as bytes, JSON, rows and numbers."""

import json
import math
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from lmsdet.data.problems import Unusable

MAX_LABEL_BYTES = 32 * 2**20  # one image's labels, or a YAML file
MAX_INDEX_BYTES = 2 * 2**30  # a file about a whole dataset; COCO's largest is under half a GiB

_SEPARATORS = str.maketrans(",;|\"'", "     ")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_OTHER_SEPARATOR = re.compile(r"\d\"?[\s;|]+\"?[-\d]")


def read_bytes(path: Path, limit: int = MAX_LABEL_BYTES) -> bytes:
    if path.stat().st_size > limit:
        raise Unusable(f"is past the limit of {limit >> 20:,} MiB. Split it.")
    return path.read_bytes()


def read_json(path: Path, limit: int = MAX_LABEL_BYTES) -> Any:
    try:
        return json.loads(read_bytes(path, limit))
    except json.JSONDecodeError as error:
        raise Unusable(f"is not valid JSON: {error.msg}. Export it again.", error.lineno) from error
    except (ValueError, RecursionError) as error:
        raise Unusable("is not valid UTF-8 JSON. Export it again.") from error


def read_rows(path: Path, limit: int = MAX_LABEL_BYTES, strip: bool = True) -> list[tuple[int, str]]:
    """The line number and text of each row that holds more than separators."""
    try:
        lines = read_bytes(path, limit).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise Unusable("is not UTF-8 text. Save it again as UTF-8.") from error
    filled = [(number, line) for number, line in enumerate(lines, 1) if line.translate(_SEPARATORS).strip()]
    return [(number, line.strip()) for number, line in filled] if strip else filled


def split_row(row: str) -> list[str]:
    """The fields before any `#`. A comma is a decimal mark if something else parts the numbers and none has a dot."""
    row = row.partition("#")[0]
    if "," in row and "." not in row and _OTHER_SEPARATOR.search(row):
        row = _DECIMAL_COMMA.sub(".", row)
    return row.translate(_SEPARATORS).split()


def number(value: object, what: str) -> float:
    """A finite number, from a number or its text."""
    try:
        if isinstance(value, str | int | float) and math.isfinite(result := float(value)):
            return result
    except ValueError, OverflowError:
        pass
    raise Unusable(f"{what} is missing." if value in (None, "") else f"{what} is {value!r:.40}, not a number.")


def numbers(fields: list[str], what: str) -> list[float]:
    """As `number` for each, but fast on the long rows of polygons."""
    with suppress(ValueError):
        if math.isfinite(sum(values := list(map(float, fields)))):
            return values
    return [number(field, what) for field in fields]
