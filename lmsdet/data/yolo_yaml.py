"""The YAML file of a YOLO set: its class names, and where each split lies."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from lmsdet.core.errors import DatasetError
from lmsdet.core.files import walk
from lmsdet.core.images import is_picture
from lmsdet.data.collector import Collector, class_name
from lmsdet.data.pairing import text_labels
from lmsdet.data.problems import Problem, Unusable
from lmsdet.data.text import MAX_INDEX_BYTES, read_bytes, read_rows
from lmsdet.data.tree import Tree, split_named, with_labels
from lmsdet.data.yolo import Names, collect_yolo

SUFFIXES = (".yaml", ".yml")
MAX_YAML_BYTES = 2**20  # 2,000 class names take a twentieth of it
_NOTHING = ("", "null", "~", "None")


def find_yaml(tree: Tree) -> Path | None:
    """The one YAML file that names classes. Of several in one folder, `data.yaml`."""
    found = [path for path in tree.ending(*SUFFIXES) if _mentions_names(path)]
    usual = [path for path in found if path.stem.lower() == "data"]
    if len(usual) == 1 and all(usual[0].parent in path.parents for path in found):
        return usual[0]
    if len(found) > 1:
        raise DatasetError(f"{tree.root} holds several sets, such as {found[0]} and {found[1]}. Give the YAML file.")
    return found[0] if found else None


def read_yaml(path: Path, collector: Collector) -> None:
    try:
        fields = _load(path)
        names, entries = _names(fields), _entries(fields)
    except Unusable as error:
        raise DatasetError(str(Problem(path, error.line, str(error)))) from error
    collector.declare(names.values())
    members: dict[Path, list[str]] = defaultdict(list)
    folders: dict[Path, None] = {}
    stated = _locate(fields["path"], [path.parent]) if isinstance(fields.get("path"), str) else None
    homes = [*([stated] if stated else []), path.parent]
    for split, entry in entries:
        if not (place := _locate(entry, homes)):
            collector.note(path, f"its {split} split is at {entry!r}, which does not exist.")
            continue
        pictures = list(filter(is_picture, walk(place)) if place.is_dir() else _listed(place, homes, collector))
        folders |= dict.fromkeys([place] if place.is_dir() else (picture.parent for picture in pictures))
        for picture in pictures:
            if split not in members[picture]:
                members[picture].append(split)
    files = (file for folder in folders for twin in with_labels(folder) for file in walk(twin))
    tree = Tree(path.parent, dict.fromkeys(files) if entries else None)
    collect_yolo(tree, text_labels(tree), lambda _: names, collector, members or None, "kpt_shape" in fields)
    used = {split for split, _ in entries}
    for folder in sorted(path.parent.iterdir()):
        if entries and folder.is_dir() and split_named([folder.name]) not in (None, *used):
            collector.note(folder, f"is not named in {path.name}, so it is not read.")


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
        raise Unusable(f"is not valid UTF-8 YAML: {cause}. Mend it.", mark.line + 1 if mark else None) from error
    return {name.strip().lower(): value for name, value in fields.items()} if isinstance(fields, dict) else {}


def _names(fields: dict[str, Any]) -> Names:
    given = fields.get("names")
    if isinstance(given, list):
        given = {str(place): name for place, name in enumerate(given)}
    if not given or not isinstance(given, dict) or not all(k.isdecimal() and isinstance(given[k], str) for k in given):
        raise Unusable("must name the classes, as in `names: [person, train]` or `names: {0: person, 1: train}`.")
    if fields.get("nc", "") not in (*_NOTHING, str(len(given))):
        raise Unusable(f"`nc` is not {len(given)}, the number of `names`. Mend one of them.")
    return {int(place): class_name(given[place]) for place in sorted(given, key=int)}


def _entries(fields: dict[str, Any]) -> list[tuple[str, str]]:
    """Each split's name with each of its places."""
    entries = []
    for name, value in fields.items():
        if split := split_named([name]):
            places = value if isinstance(value, list) else [value]
            if not all(isinstance(place, str) for place in places):
                raise Unusable(f"`{name}` must be a folder, a file that lists pictures, or a list of those.")
            entries += [(split, place) for place in places if place not in _NOTHING]
    return list(dict.fromkeys(entries))


def _locate(written: str, homes: Sequence[Path]) -> Path | None:
    """Roboflow writes `../train` for a folder beside the file, and a moved set keeps only the ends of its paths."""
    path = Path(written.strip().replace("\\", "/"))
    parts = [part for part in path.parts if part not in ("..", path.anchor)]
    tails = [Path(*parts[start:]) for start in range(len(parts))]
    ways = [path, *tails] if path.is_absolute() else [*tails[:1], path, *tails[1:]]
    return next((home / way for way in ways for home in homes if (home / way).exists()), None)


def _listed(file: Path, homes: Sequence[Path], collector: Collector) -> Iterator[Path]:
    with collector.noting(file):
        for line, row in read_rows(file, MAX_INDEX_BYTES):
            if (picture := _locate(row, [file.parent, *homes])) and is_picture(picture):
                yield picture
            else:
                collector.note(file, f"there is no picture {row!r:.200}.", line)
