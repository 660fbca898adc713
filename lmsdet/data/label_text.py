"""Boxes as the text of VOC's, YOLO's and COCO's files."""

import xml.etree.ElementTree as ET
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

Size = tuple[int, int]


def voc_text(
    image: Path, size: Size, boxes: np.ndarray, names: Sequence[str], difficult: Sequence[bool] | None = None,
    model_labelled: bool = False,
) -> str:  # fmt: skip
    """LabelImg takes whole pixels counted from 1, and needs `filename`."""
    root = ET.Element("annotation")
    _fill(root, {"folder": image.parent.name, "filename": image.name})
    if model_labelled:
        _fill(root, {"source": {"annotation": "model-labelled"}})
    _fill(root, {"size": {"width": size[0], "height": size[1], "depth": 3}, "segmented": 0})
    for box, name, hard in zip(boxes, names, difficult or [False] * len(names), strict=True):
        xmin, ymin = np.clip(np.rint(box[:2]) + 1, 1, np.subtract(size, 1)).astype(int)
        xmax, ymax = np.clip(np.rint(box[2:]), (xmin + 1, ymin + 1), size).astype(int)
        corners = {"xmin": xmin, "ymin": ymin, "xmax": xmax, "ymax": ymax}
        fields = {"name": name, "pose": "Unspecified", "truncated": 0, "difficult": int(hard), "bndbox": corners}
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


def yolo_text(size: Size, boxes: np.ndarray, labels: Sequence[int]) -> str:
    starts, ends = boxes[:, :2] / size, boxes[:, 2:] / size
    rows = zip(labels, np.hstack([(starts + ends) / 2, ends - starts]), strict=True)
    return "".join(f"{label} {x:.6f} {y:.6f} {w:.6f} {h:.6f}\n" for label, (x, y, w, h) in rows)


def coco_annotation(number: int, image_id: int, category_id: int, box: Sequence[float], **more: Any) -> dict[str, Any]:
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
    """`content` is a COCO JSON file's. Images, annotations and categories are numbered from 1."""

    def __init__(self, classes: Sequence[str], description: str) -> None:
        self.images: list[dict[str, Any]] = []
        self.annotations: list[dict[str, Any]] = []
        categories = [{"id": label + 1, "name": name} for label, name in enumerate(classes)]
        self.content = {
            "info": {"description": description},
            "categories": categories,
            "images": self.images,
            "annotations": self.annotations,
        }

    def add_image(self, name: str, size: Size) -> None:
        self.images.append({"id": len(self.images) + 1, "file_name": name, "width": size[0], "height": size[1]})

    def add_box(self, label: int, box: Sequence[float], **more: Any) -> None:
        """To the image that was added last."""
        number = len(self.annotations) + 1
        self.annotations.append(coco_annotation(number, len(self.images), int(label) + 1, box, **more))
