"""Apple's Create ML JSON: a list of images, with each box as its centre and sides. LabelImg writes a file an image."""

from functools import partial
from pathlib import Path
from typing import Any

from lmsdet.data.formats.common.collector import Box, Labels, class_name
from lmsdet.data.formats.common.index import Index, indexed_format
from lmsdet.data.formats.common.shapes import from_centre
from lmsdet.data.formats.common.text import MAX_INDEX_BYTES, number, read_json
from lmsdet.data.problems import Unusable

IMAGE_KEYS = ("image", "imagefilename")  # each has two spellings in use
BOXES_KEYS = ("annotations", "annotation")


def _read_file(file: Path, index: Index) -> bool:
    content = read_json(file, MAX_INDEX_BYTES)
    entries = list(map(_fields, content)) if isinstance(content, list) else []
    if not any(_first(entry, IMAGE_KEYS) and _first(entry, BOXES_KEYS) is not None for entry in entries):
        return False

    def labels(name: str, annotations: Any) -> Labels:
        if not isinstance(annotations, list):
            raise Unusable(f"the annotations of {name:.200} must be a list.")
        return Labels(index.collector.parse(file, [(None, each) for each in annotations], partial(_box, name)))

    for entry in entries:
        name = str(_first(entry, IMAGE_KEYS) or "")
        index.add(file, name, partial(labels, name, _first(entry, BOXES_KEYS)))
    return True


def _fields(entry: Any) -> dict[str, Any]:
    return {key.lower(): value for key, value in entry.items()} if isinstance(entry, dict) else {}


def _first(entry: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((entry[key] for key in keys if key in entry), None)


def _box(image: str, annotation: Any) -> Box:
    fields = _fields(annotation)
    coordinates = _fields(fields.get("coordinates"))
    values = [
        number(coordinates.get(key), f"the {key} of a box in {image:.200}") for key in ("x", "y", "width", "height")
    ]
    label = fields.get("label")
    return Box(class_name("" if label is None else str(label)), from_centre(*values))


FORMAT = indexed_format((".json",), _read_file)
