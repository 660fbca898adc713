"""Detections written as label files, to be corrected in LabelImg. No label is ever overwritten."""

import xml.etree.ElementTree as ET
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from lmsdet.core.detections import Detections
from lmsdet.core.errors import DatasetError
from lmsdet.core.files import StrPath, replacing
from lmsdet.core.images import read_header
from lmsdet.data.class_names import match_names
from lmsdet.data.tree import with_labels
from lmsdet.data.yolo import read_names

SUFFIXES = {"voc": ".xml", "yolo": ".txt"}


def save_labels(image: StrPath, detections: Detections, format: str, folder: StrPath | None = None) -> Path | None:
    """Write a picture's `voc` or `yolo` label in `folder`, or beside it. Returns None if it has one, in either format.

    YOLO numbers follow the folder's `classes.txt`, which is made, or added to at its end, as needed.
    """
    if format not in SUFFIXES:
        raise DatasetError(f"There is no label format {format!r}. Choose {' or '.join(SUFFIXES)}.")
    image = Path(image).absolute()
    homes = [Path(folder)] if folder is not None else [*with_labels(image.parent), image.parent.parent / "Annotations"]
    suffixes = [spelling for suffix in SUFFIXES.values() for spelling in (suffix, suffix.upper())]
    path = homes[0] / (image.stem + SUFFIXES[format])
    if path.name.lower() == "classes.txt":
        raise DatasetError(f"{image} can't have a YOLO label, as classes.txt holds the names. Rename the picture.")
    if any((home / (image.stem + suffix)).exists() for home in homes for suffix in suffixes):
        return None
    size = read_header(image).size()
    text = _voc(image, detections, size) if format == "voc" else _yolo(path.with_name("classes.txt"), detections, size)
    _write(path, text)
    return path


def _voc(image: Path, detections: Detections, size: tuple[int, int]) -> str:
    """LabelImg takes whole pixels counted from 1, and needs `filename`."""
    root = ET.Element("annotation")
    _fill(root, {"folder": image.parent.name, "filename": image.name, "source": {"annotation": "model-labelled"}})
    _fill(root, {"size": {"width": size[0], "height": size[1], "depth": 3}, "segmented": 0})
    for name, _, box in detections:
        xmin, ymin = np.clip(np.rint(box[:2]) + 1, 1, np.subtract(size, 1)).astype(int)
        xmax, ymax = np.clip(np.rint(box[2:]), (xmin + 1, ymin + 1), size).astype(int)
        corners = {"xmin": xmin, "ymin": ymin, "xmax": xmax, "ymax": ymax}
        fields = {"name": name, "pose": "Unspecified", "truncated": 0, "difficult": 0, "bndbox": corners}
        _fill(root, {"object": fields})
    ET.indent(root, "\t")
    return ET.tostring(root, "unicode") + "\n"


def _fill(parent: ET.Element, fields: Mapping[str, object]) -> None:
    for tag, value in fields.items():
        child = ET.SubElement(parent, tag)
        if isinstance(value, dict):
            _fill(child, value)
        else:
            child.text = str(value)


def _yolo(names_file: Path, detections: Detections, size: tuple[int, int]) -> str:
    places = _class_numbers(names_file, detections.classes, detections.names.tolist())
    starts, ends = detections.boxes[:, :2] / size, detections.boxes[:, 2:] / size
    rows = zip(detections.names, np.hstack([(starts + ends) / 2, ends - starts]), strict=True)
    return "".join(f"{places[name]} {x:.6f} {y:.6f} {w:.6f} {h:.6f}\n" for name, (x, y, w, h) in rows)


def _class_numbers(names_file: Path, classes: Sequence[str], needed: Sequence[str]) -> dict[str, int]:
    """Names keep their lines, so that the labels that are already there keep their meaning."""
    known = read_names(names_file) if names_file.exists() else []
    places = match_names(needed, known)
    added = [name for name in dict.fromkeys(needed) if name not in places] if known else classes
    if added:
        _write(names_file, "".join(f"{name}\n" for name in [*known, *added]))
    return match_names(needed, [*known, *added])


def _write(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")
