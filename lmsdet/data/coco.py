"""COCO's JSON: one file for all the pictures of a split."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from lmsdet.data.collector import Box, Collector, Labels, class_name
from lmsdet.data.pairing import note_unlabelled_folders
from lmsdet.data.problems import Unusable
from lmsdet.data.text import MAX_INDEX_BYTES, number, read_bytes
from lmsdet.data.tree import Tree, split_named

# With what each entry needs:
SECTIONS = {"images": ("id", "file_name"), "categories": ("id", "name"), "annotations": ()}
_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")
Entry = dict[str, Any]


def read_coco(tree: Tree, collector: Collector, files: Sequence[Path] = ()) -> bool:
    """Read `files`, or else each JSON file that could label many pictures. False if none of them is COCO's."""
    whole = not files
    files = files or [
        path
        for path in tree.ending(".json")
        if not path.name.startswith(_OTHER_TASKS) and not tree.like(path.with_suffix(""))
    ]
    used: dict[Path, set[str]] = defaultdict(set)
    recognised = False
    for file in files:
        with collector.noting(file):
            if sections := _load(file):
                recognised = True
                _collect(file, sections, tree, used, collector)
    if recognised and whole:  # one file alone may well list a part of the pictures
        folders = {picture.parent for picture in used}
        note_unlabelled_folders(tree, folders, collector)
        for path in tree.pictures:
            if path.parent in folders and path not in used:
                collector.note(path, "is not among the JSON's images, so it is left out.")
    return recognised


def _load(path: Path) -> dict[str, list[Entry]] | None:
    try:
        content = json.loads(read_bytes(path, MAX_INDEX_BYTES))
    except json.JSONDecodeError as error:
        raise Unusable(f"is not valid JSON: {error.msg}. Export it again.", error.lineno) from error
    except (ValueError, RecursionError) as error:
        raise Unusable("is not valid UTF-8 JSON. Export it again.") from error
    if not isinstance(content, dict) or content.keys().isdisjoint(("images", "annotations")):
        return None
    for section, keys in SECTIONS.items():
        entries = content.get(section)
        if not isinstance(entries, list) or not all(isinstance(e, dict) and e.keys() >= {*keys} for e in entries):
            needs = f", each with {' and '.join(keys)}" if keys else ""
            raise Unusable(f'"{section}" must be a list of objects{needs}, as COCO has it.')
    return content


def _collect(
    file: Path, sections: dict[str, list[Entry]], tree: Tree, used: dict[Path, set[str]], collector: Collector
) -> None:
    split = split_named(re.split(r"[\W_]+", file.stem)[::-1]) or tree.split_of(file)
    names = _names(sections)
    collector.declare(names.values())
    by_image = defaultdict(list)
    for annotation in sections["annotations"]:
        by_image[_id(annotation.get("image_id"))].append((None, annotation))
    ids = {_id(image["id"]) for image in sections["images"]}
    if len(ids) < len(sections["images"]):
        raise Unusable("two of its images have the same id, so their boxes can't be told apart. Export it again.")
    for image in sections["images"]:
        with collector.noting(file):
            picture = _picture(tree, file, str(image["file_name"]), split)
            if (place := split or tree.split_of(picture) or "train") in used[picture]:
                raise Unusable(f"lists {picture.name}, which is already in the {place} split. The first entry is used.")
            used[picture].add(place)
            boxes = collector.parse(file, by_image.get(_id(image["id"]), ()), partial(_box, names, picture))
            size = number(image.get("width") or 0, "a width"), number(image.get("height") or 0, "a height")
            collector.add(picture, [place], file, Labels(boxes, size))
    for missing in sorted(by_image.keys() - ids):
        collector.note(file, f"has boxes ({len(by_image[missing])}) for image {missing:.40}, which it does not list.")


def _names(sections: dict[str, list[Entry]]) -> dict[str, str]:
    """By id, in the order of the ids. Roboflow's heading, a parent of the others that has no box, is no class."""
    categories = sorted(sections["categories"], key=lambda category: _id(category["id"]).zfill(20))
    parents = {str(c.get("supercategory")) for c in categories if c.get("supercategory") != c["name"]}
    boxed = {_id(annotation.get("category_id")) for annotation in sections["annotations"]}
    real = [c for c in categories if _id(c["id"]) in boxed or _name(c) not in parents]
    return {_id(category["id"]): class_name(_name(category)) for category in real}


def _name(category: Entry) -> str:
    return "" if category["name"] is None else str(category["name"])


def _id(value: object) -> str:
    """7, 7.0 and "7" are one id."""
    return str(value).removesuffix(".0")


def _picture(tree: Tree, file: Path, name: str, split: str | None) -> Path:
    found = tree.at(file.parent / name) or tree.like(name)
    found = [path for path in found if tree.split_of(path) == split] or found
    found = [path for path in found if name.endswith(path.name)] or found
    if not found:
        raise Unusable(f"lists {name!r:.200}, and there is no such picture under {tree.root}.")
    if len(found) > 1:
        raise Unusable(f"lists {name!r:.200}, which could be {found[0]} or {found[1]}. Write its folder too.")
    return found[0]


def _box(names: dict[str, str], picture: Path, annotation: Entry) -> Box:
    which, bbox = f"annotation {annotation.get('id')!s:.40} of {picture.name}", annotation.get("bbox")
    if (category := _id(annotation.get("category_id"))) not in names:
        raise Unusable(f"{which} has the category {category:.40}, which is not listed.")
    if not isinstance(bbox, list) or len(bbox) != 4:
        raise Unusable(f"{which} needs a bbox of x, y, width and height.")
    x, y, width, height = (number(value, f"a bbox value in {which}") for value in bbox)
    area = number(annotation.get("area") or width * height, f"the area of {which}")
    crowd = annotation.get("iscrowd") in (1, "1", "true")
    return Box(names[category], (x, y, x + width, y + height), region=crowd, area=area)
