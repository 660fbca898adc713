"""The teacher's boxes as COCO JSON, whose `iscrowd` is the usual way to tell a trainer to ignore a region."""

import json
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from lmsdet.core.class_names import match_names
from lmsdet.core.errors import DatasetError
from lmsdet.core.writing import any_file, write_file
from lmsdet.data.formats.coco import coco_annotation
from lmsdet.labelling.journal import Entry

SPLITS = ("train", "val")


class Annotations:
    """A split's file. What it holds already may have been corrected by the user, so it is only ever added to."""

    def __init__(self, folder: Path, split: str, classes: Sequence[str], teacher: str) -> None:
        self.path, self.classes = folder / "annotations" / f"instances_{split}.json", classes
        self.content: dict[str, Any] = {
            "info": {"description": f"model-labelled by {teacher}"},
            "categories": [],
            "images": [],
            "annotations": [],
        }
        try:
            if self.path.exists():
                self.content |= json.loads(self.path.read_bytes())
            self.names = {Path(image["file_name"]).name for image in self.content["images"]}
        except (ValueError, KeyError, TypeError) as error:
            raise DatasetError(f"{self.path} is no longer COCO JSON. Fix it, or choose another folder.") from error

    def add(self, entries: Iterable[Entry], score: float) -> None:
        """Boxes under the confidence `score` become ignored regions. With no entry, the file is not touched."""
        if not (entries := list(entries)):
            return
        category_ids = self._category_ids()
        image_ids, box_ids = self._new_ids("images"), self._new_ids("annotations")
        for entry in entries:
            image_id, (width, height) = next(image_ids), entry.size
            self.content["images"].append({"id": image_id, "file_name": entry.name, "width": width, "height": height})
            for label, confidence, *box in entry.boxes:
                more = {"iscrowd": int(confidence < score), "score": confidence}
                annotation = coco_annotation(next(box_ids), image_id, category_ids[label], box, **more)
                self.content["annotations"].append(annotation)
        write_file(self.path, json.dumps(self.content), any_file)

    def _category_ids(self) -> list[int]:
        """Of each class. A tool that saved the file may have numbered them anew, or dropped those with no box."""
        categories, new_ids = self.content["categories"], self._new_ids("categories")
        known = match_names(self.classes, [category["name"] for category in categories])
        for name in self.classes:
            if name not in known:
                known[name] = len(categories)
                categories.append({"id": next(new_ids), "name": name})
        return [categories[known[name]]["id"] for name in self.classes]

    def _new_ids(self, section: str) -> count[int]:
        return count(max((int(entry["id"]) for entry in self.content[section]), default=0) + 1)
