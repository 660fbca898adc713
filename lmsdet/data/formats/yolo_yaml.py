"""The YAML file of a YOLO dataset: its class names, and where each split lies."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from lmsdet.core.errors import DatasetError
from lmsdet.core.files import walk
from lmsdet.core.images import is_image
from lmsdet.data.dataset import Dataset
from lmsdet.data.formats.common import Format, Stems
from lmsdet.data.formats.common.collector import Collector, class_name
from lmsdet.data.formats.common.copying import copy_image, put_text
from lmsdet.data.formats.common.pairing import text_labels
from lmsdet.data.formats.common.text import MAX_INDEX_BYTES, read_bytes, read_rows
from lmsdet.data.formats.common.tree import Tree, split_in, split_named, with_labels
from lmsdet.data.formats.yolo import Names, collect_yolo, yolo_text
from lmsdet.data.problems import Problem, Unusable

SUFFIXES = (".yaml", ".yml")
MAX_YAML_BYTES = 2**20  # 2,000 class names take a twentieth of it
MOST_LEVELS = 3  # from a folder of images up to its dataset's YAML file
_NOTHING = ("", "null", "~", "None")


def _read_folder(tree: Tree, collector: Collector) -> bool:
    if not tree.ending(*SUFFIXES) or (tree.images and not text_labels(tree)):
        return False
    index = _find_yaml(tree)
    return index is not None and _read_index(index, collector)


def _find_yaml(tree: Tree) -> Path | None:
    """The one YAML file that names classes. Of several in one folder, `data.yaml`."""
    found = [path for path in tree.ending(*SUFFIXES) if _mentions_names(path)]
    usual = [path for path in found if path.stem.lower() == "data"]
    if len(usual) == 1 and all(usual[0].parent in path.parents for path in found):
        return usual[0]
    if len(found) > 1:
        raise DatasetError(
            f"{tree.root} holds several datasets, such as {found[0]} and {found[1]}. Give the YAML file."
        )
    return found[0] if found else None


def names_above(folder: Path) -> Names | None:
    """The classes of the dataset that a folder of images is a part of, if a YAML file above it names them."""
    for home in (folder, *folder.parents[:MOST_LEVELS]):
        for path in sorted(home.glob("*.y*ml"), key=lambda path: (path.stem.lower() != "data", path)):
            if _mentions_names(path):
                fields, names, entries = _parse(path)
                places = [_locate(entry, _homes(path, fields)) for _, entry in entries]
                if not entries or any(place and (place.is_file() or folder.is_relative_to(place)) for place in places):
                    return names
    return None


def _parse(path: Path) -> tuple[dict[str, Any], Names, list[tuple[str, str]]]:
    try:
        fields = _load(path)
        return fields, _names(fields), _entries(fields)
    except Unusable as error:
        raise DatasetError(str(Problem(path, error.line, str(error)))) from error


def _homes(path: Path, fields: dict[str, Any]) -> list[Path]:
    """Where the file's relative paths may start."""
    stated = _locate(fields["path"], [path.parent]) if isinstance(fields.get("path"), str) else None
    return [stated, path.parent] if stated else [path.parent]


def _read_index(path: Path, collector: Collector) -> bool:
    if path.suffix.lower() not in SUFFIXES:
        return False
    fields, names, entries = _parse(path)
    collector.declare(names.values())
    members: dict[Path, list[str]] = defaultdict(list)
    folders: dict[Path, None] = {}
    homes = _homes(path, fields)
    for split, entry in entries:
        if not (place := _locate(entry, homes)):
            collector.note(path, f"its {split} split is at {entry!r}, which does not exist.")
            continue
        images = list(filter(is_image, walk(place)) if place.is_dir() else _listed(place, homes, collector))
        folders |= dict.fromkeys([place] if place.is_dir() else (image.parent for image in images))
        for image in images:
            if split not in members[image]:
                members[image].append(split)
    files = (file for folder in folders for each in with_labels(folder) for file in walk(each))
    tree = Tree(path.parent, dict.fromkeys(files) if entries else None)
    collect_yolo(tree, text_labels(tree), lambda _: names, collector, members or None, "kpt_shape" in fields)
    used = {split for split, _ in entries}
    for folder in sorted(path.parent.iterdir()):
        if entries and folder.is_dir() and split_in(folder.name) not in (None, *used):
            collector.note(folder, f"is not named in {path.name}, so it is not read.")
    return True


def _mentions_names(path: Path) -> bool:
    """A file that can't be parsed counts if it has the word, so that its fault is shown."""
    try:
        return "names" in _load(path)
    except Unusable:
        return path.stat().st_size <= MAX_YAML_BYTES and b"names" in path.read_bytes()
    except OSError:
        return False


def _load(path: Path) -> dict[str, Any]:
    """The base loader builds only text, lists and mappings: it runs no code, and a class called `no` stays a word."""
    try:
        fields = yaml.load(read_bytes(path, MAX_YAML_BYTES), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or getattr(error, "reason", "it is nested too deeply")
        raise Unusable(f"is not valid UTF-8 YAML: {cause}. Fix it.", mark.line + 1 if mark else None) from error
    return {name.strip().lower(): value for name, value in fields.items()} if isinstance(fields, dict) else {}


def _names(fields: dict[str, Any]) -> Names:
    given = fields.get("names")
    if isinstance(given, list):
        given = {str(place): name for place, name in enumerate(given)}
    if not given or not isinstance(given, dict) or not all(k.isdecimal() and isinstance(given[k], str) for k in given):
        raise Unusable("must name the classes, as in `names: [person, train]` or `names: {0: person, 1: train}`.")
    if fields.get("nc", "") not in (*_NOTHING, str(len(given))):
        raise Unusable(f"`nc` is not {len(given)}, the number of `names`. Fix one of them.")
    return {int(place): class_name(given[place]) for place in sorted(given, key=int)}


def _entries(fields: dict[str, Any]) -> list[tuple[str, str]]:
    """Each split's name with each of its places."""
    entries = []
    for name, value in fields.items():
        if split := split_named([name]):
            places = value if isinstance(value, list) else [value]
            if not all(isinstance(place, str) for place in places):
                raise Unusable(f"`{name}` must be a folder, a file that lists images, or a list of those.")
            entries += [(split, place) for place in places if place not in _NOTHING]
    return list(dict.fromkeys(entries))


def _locate(written: str, homes: Sequence[Path]) -> Path | None:
    """Roboflow writes `../train` for a folder beside the file, and a moved dataset keeps only the ends of its paths."""
    path = Path(written.strip().replace("\\", "/"))
    parts = [part for part in path.parts if part not in ("..", path.anchor)]
    tails = [Path(*parts[start:]) for start in range(len(parts))]
    ways = [path, *tails] if path.is_absolute() else [*tails[:1], path, *tails[1:]]
    return next((home / way for way in ways for home in homes if (home / way).exists()), None)


def _listed(file: Path, homes: Sequence[Path], collector: Collector) -> Iterator[Path]:
    with collector.noting(file):
        for line, row in read_rows(file, MAX_INDEX_BYTES):
            if (image := _locate(row, [file.parent, *homes])) and is_image(image):
                yield image
            else:
                collector.note(file, f"there is no image {row!r:.200}.", line)


def _write(dataset: Dataset, stems: Stems, folder: Path) -> None:
    for split, samples in dataset.splits.items():
        for sample in samples:
            image = copy_image(sample, folder / "images" / split, stems)
            text = yolo_text(sample.size, sample.boxes, sample.labels.tolist())
            put_text(folder / "labels" / split / f"{image.stem}.txt", text)
    index = {**{split: f"images/{split}" for split in dataset.splits}, "names": dict(enumerate(dataset.classes))}
    put_text(folder / "data.yaml", yaml.safe_dump(index, sort_keys=False, allow_unicode=True))


FORMAT = Format(_read_folder, _read_index, _write)
