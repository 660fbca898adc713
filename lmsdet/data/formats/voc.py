"""Pascal VOC's XML, in the devkit's tree or as LabelImg leaves it."""

import xml.etree.ElementTree as ET
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from lmsdet.data.dataset import Dataset
from lmsdet.data.formats.common import Format, Stems
from lmsdet.data.formats.common.collector import Box, Collector, Labels, class_name
from lmsdet.data.formats.common.copying import copy_image, put_text
from lmsdet.data.formats.common.pairing import collect_pairs, text_labels
from lmsdet.data.formats.common.shapes import rotated
from lmsdet.data.formats.common.split_lists import image_sets, read_lists, split_of_list
from lmsdet.data.formats.common.text import number
from lmsdet.data.formats.common.tree import Tree
from lmsdet.data.formats.common.xml import Element, children, read_xml, tag, text
from lmsdet.data.problems import Unusable

CORNERS = ("xmin", "ymin", "xmax", "ymax")


def _read_folder(tree: Tree, collector: Collector) -> bool:
    """False if no XML file is named after an image, or more text files are."""
    files = tree.ending(".xml")
    if not any(map(tree.labelled_by, files)) or len(text_labels(tree)) > len(files):
        return False
    collect_pairs(tree, files, partial(_read_file, collector), collector)
    return True


def _read_index(path: Path, collector: Collector) -> bool:
    """A list in `ImageSets` gives its own images alone."""
    if path.suffix.lower() != ".txt" or not (lists := image_sets(path)):
        return False
    tree = Tree(lists.parent)
    if not (labels := tree.ending(".xml")):
        return False
    members = read_lists(tree, [(path, split_of_list(path))], collector)
    if not members:
        collector.note(path, f"lists no image of {tree.root}. Give a name on each line.")
        return True
    files = [file for file in labels if any(image in members for image in tree.labelled_by(file))]
    collect_pairs(Tree(tree.root, [*members, *files]), files, partial(_read_file, collector), collector, members)
    return True


def _read_file(collector: Collector, path: Path) -> Labels:
    root = read_xml(path)
    if tag(root) != "annotation":
        raise Unusable(f"starts with <{tag(root)}>, but VOC's XML starts with <annotation>.", root.sourceline)
    fields = children(root)
    objects = [(child.sourceline, child) for child in root if tag(child) == "object"]
    boxes = collector.parse(path, objects, _box)
    if not _counts_from_zero(fields) and all(min(box.corners[:2]) >= 1 for _, box in boxes):
        boxes = [(line, _from_zero(box)) for line, box in boxes]
    try:
        size = children(fields.get("size"))
        return Labels(boxes, (_number(size, "width"), _number(size, "height")))
    except Unusable:
        return Labels(boxes)


def _counts_from_zero(fields: dict[str, Element]) -> bool:
    """VOC counts pixels from 1, but the exports of CVAT and Label Studio, which are known by their headers, do not."""
    source = children(fields.get("source"))
    from_cvat = text(source, "annotation") == text(source, "image") == "Unknown"
    return from_cvat or text(children(fields.get("owner")), "name") == "Label Studio"


def _box(element: Element) -> Box:
    fields = children(element)  # direct children only: a <part> has a box of its own
    sides = children(fields.get("bndbox"))
    x1, y1, x2, y2 = (_number(sides, name) for name in CORNERS)
    if x2 < x1 or y2 < y1:
        raise Unusable(f"the box ({x1:g}, {y1:g}, {x2:g}, {y2:g}) has no area. Draw it again, or delete it.")
    difficult = text(fields, "difficult").lower() in ("1", "1.0", "true", "yes")
    return Box(class_name(text(fields, "name")), rotated((x1, y1, x2, y2), _rotation(fields)), difficult)


def _rotation(fields: dict[str, Element]) -> float:
    """CVAT's, in degrees."""
    for attribute in map(children, fields.get("attributes", ())):
        if text(attribute, "name") == "rotation":
            return _number(attribute, "value")
    return 0


def _from_zero(box: Box) -> Box:
    x1, y1, x2, y2 = box.corners
    return box._replace(corners=(x1 - 1, y1 - 1, x2, y2))


def _number(fields: dict[str, Element], name: str) -> float:
    return number(text(fields, name).replace(",", "."), f"<{name}>")


def voc_text(
    image: Path, size: tuple[int, int], boxes: np.ndarray, names: Sequence[str],
    difficult: Sequence[bool] | None = None, model_labelled: bool = False,
) -> str:  # fmt: skip
    """LabelImg takes whole pixels counted from 1, and needs `filename`."""
    root = ET.Element("annotation")
    _fill(root, {"folder": image.parent.name, "filename": image.name})
    if model_labelled:
        _fill(root, {"source": {"annotation": "model-labelled"}})
    _fill(root, {"size": {"width": size[0], "height": size[1], "depth": 3}, "segmented": 0})
    for box, name, hard in zip(boxes, names, difficult or [False] * len(names), strict=True):
        xmin, ymin = np.clip(np.rint(box[:2]) + 1, 1, size).astype(int)
        xmax, ymax = np.clip(np.rint(box[2:]), (xmin, ymin), size).astype(int)
        corners = {"xmin": xmin, "ymin": ymin, "xmax": xmax, "ymax": ymax}
        fields = {"name": name, "pose": "Unspecified", "truncated": 0, "difficult": int(hard), "bndbox": corners}
        _fill(root, {"object": fields})
    ET.indent(root, "\t")
    return ET.tostring(root, "unicode") + "\n"


def _fill(parent: ET.Element, fields: Mapping[str, object]) -> None:
    for name, value in fields.items():
        child = ET.SubElement(parent, name)
        if isinstance(value, dict):
            _fill(child, value)
        else:
            child.text = str(value)


def _write(dataset: Dataset, stems: Stems, folder: Path) -> None:
    for sample in dataset:
        image = copy_image(sample, folder / "JPEGImages", stems)
        names = [dataset.classes[label] for label in sample.labels]
        content = voc_text(image, sample.size, sample.boxes, names, sample.difficult.tolist())
        put_text(folder / "Annotations" / f"{image.stem}.xml", content)
    for split, samples in dataset.splits.items():
        put_text(folder / "ImageSets" / "Main" / f"{split}.txt", "".join(f"{stems[each.path]}\n" for each in samples))


FORMAT = Format(_read_folder, _read_index, _write)
