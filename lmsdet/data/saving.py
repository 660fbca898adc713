"""Detections written as label files, to be corrected in LabelImg. No label is ever overwritten."""

from collections.abc import Sequence
from pathlib import Path

from lmsdet.core.detections import Detections
from lmsdet.core.errors import DatasetError
from lmsdet.core.files import StrPath, replacing
from lmsdet.core.images import read_header
from lmsdet.data.class_names import match_names
from lmsdet.data.label_text import voc_text, yolo_text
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
    names = detections.names.tolist()
    if format == "voc":
        text = voc_text(image, size, detections.boxes, names, model_labelled=True)
    else:
        places = _class_numbers(path.with_name("classes.txt"), detections.classes, names)
        text = yolo_text(size, detections.boxes, [places[name] for name in names])
    _write(path, text)
    return path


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
