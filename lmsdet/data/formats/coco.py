"""COCO's JSON: one file for all the images of a split."""

import json
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from lmsdet.data.dataset import ANY_CLASS, Dataset
from lmsdet.data.formats.common import Stems
from lmsdet.data.formats.common.collector import Box, Labels, class_name
from lmsdet.data.formats.common.copying import copy_image, put_text
from lmsdet.data.formats.common.index import Index, indexed_format
from lmsdet.data.formats.common.shapes import rotated
from lmsdet.data.formats.common.text import MAX_INDEX_BYTES, number, read_json
from lmsdet.data.formats.common.tree import Tree
from lmsdet.data.problems import Unusable

# With what each entry needs:
SECTIONS = {"images": ("id", "file_name"), "categories": ("id", "name"), "annotations": ()}
_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")
Entry = dict[str, Any]


def _is_candidate(tree: Tree, path: Path) -> bool:
    return not path.name.startswith(_OTHER_TASKS) and not tree.labelled_by(path)


def _read_file(file: Path, index: Index) -> bool:
    sections = read_json(file, MAX_INDEX_BYTES)
    if not isinstance(sections, dict) or sections.keys().isdisjoint(("images", "annotations")):
        return False
    _check(sections)
    collector, names = index.collector, _names(sections)
    collector.declare(names.values())
    by_image = defaultdict(list)
    for annotation in sections["annotations"]:
        by_image[_id(annotation.get("image_id"))].append((None, annotation))

    def labels(image: Entry) -> Labels:
        rows = by_image.get(_id(image["id"]), ())
        boxes = collector.parse(file, rows, partial(_box, names, image["file_name"]))
        return Labels(boxes, (number(image.get("width") or 0, "a width"), number(image.get("height") or 0, "a height")))

    for image in sections["images"]:
        index.add(file, str(image["file_name"]), partial(labels, image))
    for missing in sorted(by_image.keys() - {_id(image["id"]) for image in sections["images"]}):
        collector.note(file, f"has boxes ({len(by_image[missing])}) for image {missing:.40}, which it does not list.")
    return True


def _check(sections: Entry) -> None:
    for section, keys in SECTIONS.items():
        entries = sections.get(section)
        if not isinstance(entries, list) or not all(isinstance(e, dict) and e.keys() >= {*keys} for e in entries):
            needs = f", each with {' and '.join(keys)}" if keys else ""
            raise Unusable(f'"{section}" must be a list of objects{needs}, as COCO has it.')
    if len({_id(image["id"]) for image in sections["images"]}) < len(sections["images"]):
        raise Unusable("two of its images have the same id, so their boxes can't be told apart. Export it again.")


def _names(sections: Entry) -> dict[str, str]:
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


def _box(names: dict[str, str], image: str, annotation: Entry) -> Box:
    which, bbox = f"annotation {annotation.get('id')!s:.40} of {image!s:.200}", annotation.get("bbox")
    if (category := _id(annotation.get("category_id"))) not in names:
        raise Unusable(f"{which} has the category {category:.40}, which is not listed.")
    if not isinstance(bbox, list) or len(bbox) != 4:
        raise Unusable(f"{which} needs a bbox of x, y, width and height.")
    x, y, width, height = (number(value, f"a bbox value in {which}") for value in bbox)
    corners = x, y, x + width, y + height
    area = number(annotation.get("area") or width * height, f"the area of {which}")
    crowd = annotation.get("iscrowd") in (1, "1", "true")
    if isinstance(attributes := annotation.get("attributes"), dict):  # CVAT's
        corners = rotated(corners, number(attributes.get("rotation") or 0, f"the rotation of {which}"))
        if isinstance(annotation.get("segmentation"), dict):  # it calls every mask a crowd
            crowd = False
    return Box(names[category], corners, region=crowd, area=area)


def coco_annotation(number: int, image_id: int, category_id: int, box: Sequence[float], **more: Any) -> Entry:
    """`more` adds fields such as `score`, or replaces `area` and `iscrowd`."""
    x1, y1, x2, y2 = map(float, box)
    return {
        "id": number,
        "image_id": image_id,
        "category_id": category_id,
        "bbox": [round(value, 2) for value in (x1, y1, x2 - x1, y2 - y1)],
        "area": round((x2 - x1) * (y2 - y1), 2),
        "iscrowd": 0,
        "segmentation": [],
        **more,
    }


class CocoFile:
    """Images, annotations and categories are numbered from 1."""

    def __init__(self, classes: Sequence[str], description: str) -> None:
        self.classes, self.description = classes, description
        self.images: list[Entry] = []
        self.annotations: list[Entry] = []

    def add_image(self, name: str, size: tuple[int, int]) -> None:
        self.images.append({"id": len(self.images) + 1, "file_name": name, "width": size[0], "height": size[1]})

    def add_box(self, label: int, box: Sequence[float], **more: Any) -> None:
        """To the image that was added last."""
        number = len(self.annotations) + 1
        self.annotations.append(coco_annotation(number, len(self.images), int(label) + 1, box, **more))

    def to_json(self) -> str:
        info = {"description": self.description}
        categories = [{"id": label + 1, "name": name} for label, name in enumerate(self.classes)]
        content = {"info": info, "categories": categories, "images": self.images, "annotations": self.annotations}
        return json.dumps(content)


def _write(dataset: Dataset, stems: Stems, folder: Path) -> None:
    """An ignored region is a crowd, and one of every class is a crowd of each."""
    for split, samples in dataset.splits.items():
        file = CocoFile(dataset.classes, "converted by lmsdet")
        for sample in samples:
            file.add_image(copy_image(sample, folder / split, stems).name, sample.size)
            for row, (label, box) in enumerate(zip(sample.labels, sample.boxes, strict=True)):
                file.add_box(label, box, **({} if sample.area is None else {"area": float(sample.area[row])}))
            for region, label in zip(*sample.ignored(), strict=True):
                for hidden in range(len(dataset.classes)) if label == ANY_CLASS else [label]:
                    file.add_box(hidden, region, iscrowd=1)
        put_text(folder / "annotations" / f"instances_{split}.json", file.to_json())


FORMAT = indexed_format((".json",), _read_file, _is_candidate)._replace(write=_write)
