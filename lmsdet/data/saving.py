"""Detections written as label files, to be corrected in LabelImg. No label is ever overwritten."""

from collections.abc import Sequence
from pathlib import Path

from lmsdet.core.class_names import match_names
from lmsdet.core.decoding import read_header
from lmsdet.core.detections import Detections
from lmsdet.core.errors import DatasetError
from lmsdet.core.files import StrPath
from lmsdet.core.writing import any_file, no_file, write_file
from lmsdet.data.formats.common.tree import with_labels
from lmsdet.data.formats.voc import voc_text
from lmsdet.data.formats.yolo import NAMES_FILE, Names, read_names, yolo_text
from lmsdet.data.formats.yolo_yaml import names_above

SUFFIXES = {"voc": ".xml", "yolo": ".txt"}


class LabelSaver:
    """Writes `voc` or `yolo` labels for images. `left_out` gathers the classes that a dataset has no number for.

    YOLO numbers follow the YAML or `.names` file of the dataset that an image lies in. Where there is none they follow
    the nearest `classes.txt`, which is made, or added to at its end, as needed.
    """

    def __init__(self, format: str) -> None:
        if format not in SUFFIXES:
            raise DatasetError(f"There is no label format {format!r}. Choose {' or '.join(SUFFIXES)}.")
        self.format = format
        self.left_out: set[str] = set()
        self._names: dict[Path, tuple[Names | None, Path]] = {}

    def save(self, image: StrPath, found: Detections) -> Path | None:
        """Returns None if the image has a label already, in either format."""
        image = Path(image).absolute()
        homes = with_labels(image.parent)
        if _has_label(image, [*homes, image.parent.parent / "Annotations"]):
            return None
        size = read_header(image).size()
        if self.format == "voc":
            path = image.with_suffix(".xml")
            text = voc_text(image, size, found.boxes, found.names.tolist(), model_labelled=True)
        else:
            if NAMES_FILE.fullmatch(f"{image.stem}.txt"):
                raise DatasetError(f"{image} can't have a YOLO label, as that file holds the names. Rename the image.")
            path = homes[-1] / f"{image.stem}.txt"
            numbers = self._numbers(image.parent, homes[-1], found)
            self.left_out.update(set(found.names) - numbers.keys())
            found = found[[name in numbers for name in found.names]] if len(found) else found
            text = yolo_text(size, found.boxes, [numbers[name] for name in found.names])
        write_file(path, text, no_file)
        return path

    def _numbers(self, images: Path, labels: Path, found: Detections) -> dict[str, int]:
        if images not in self._names:
            self._names[images] = _find_names(images, labels)
        fixed, names_file = self._names[images]
        needed = list(dict.fromkeys(found.names))
        if fixed is not None:
            return {name: list(fixed)[place] for name, place in match_names(needed, list(fixed.values())).items()}
        known = read_names(names_file) if names_file.exists() else []
        added = [name for name in needed if not match_names([name], known)] if known else found.classes
        if added:  # the lines that are there stay, so that the labels that are there keep their meaning
            before = names_file.read_bytes().rstrip() + b"\n" if known else b""
            write_file(names_file, before + "".join(f"{name}\n" for name in added).encode(), any_file)
        return match_names(needed, [*known, *added])


def _has_label(image: Path, homes: Sequence[Path]) -> bool:
    suffixes = [spelling for suffix in SUFFIXES.values() for spelling in (suffix, suffix.upper())]
    return any((home / f"{image.stem}{suffix}").exists() for home in homes for suffix in suffixes)


def _find_names(images: Path, labels: Path) -> tuple[Names | None, Path]:
    """The classes of a dataset that fixes them, or None; and the `classes.txt` for one that does not."""
    own = labels / "classes.txt"
    if (names := names_above(images)) is not None:
        return names, own
    for folder in dict.fromkeys((labels, images, labels.parent, images.parent)):
        for path in sorted(folder.glob("*")):
            if path.name.lower() == "classes.txt":
                return None, path
            if NAMES_FILE.fullmatch(path.name):
                return dict(enumerate(read_names(path))), own
    return None, own
