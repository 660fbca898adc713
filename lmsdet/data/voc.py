"""Pascal VOC's XML, in the devkit's tree or as LabelImg leaves it."""

from functools import partial
from pathlib import Path

from lxml import etree

from lmsdet.data.collector import Box, Collector, Labels, class_name
from lmsdet.data.pairing import collect_pairs, text_labels
from lmsdet.data.problems import Unusable
from lmsdet.data.text import number, read_bytes
from lmsdet.data.tree import Tree

CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(tree: Tree, collector: Collector) -> bool:
    """False if no XML file is named after a picture, or more text files are."""
    files = tree.ending(".xml")
    if not any(tree.like(file.with_suffix("")) for file in files) or len(text_labels(tree)) > len(files):
        return False
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    collect_pairs(tree, files, partial(_read, parser, collector), collector)
    return True


def _read(parser: etree.XMLParser, collector: Collector, path: Path) -> Labels:
    try:
        root = etree.fromstring(read_bytes(path).lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise Unusable(f"is not well-formed XML: {error.msg}. Mend it or save it again.", error.lineno) from error
    if (entity := next(root.iter(etree.Entity), None)) is not None:
        raise Unusable(f"uses the entity {entity.text}, and none is expanded. Write its text out.", entity.sourceline)
    if _tag(root) != "annotation":
        raise Unusable(f"starts with <{_tag(root)}>, but VOC's XML starts with <annotation>.", root.sourceline)
    objects = [(child.sourceline, child) for child in root if _tag(child) == "object"]
    boxes = collector.parse(path, objects, _box)
    if all(min(box.corners[:2]) >= 1 for _, box in boxes):  # VOC counts from 1, so a file with a 0 counts from 0
        boxes = [(line, _from_zero(box)) for line, box in boxes]
    try:
        size = _children(_children(root).get("size"))
        return Labels(boxes, (_number(size, "width"), _number(size, "height")))
    except Unusable:
        return Labels(boxes)


def _box(element: etree._Element) -> Box:
    fields = _children(element)  # direct children only: a <part> has a box of its own
    corners = _children(fields.get("bndbox"))
    x1, y1, x2, y2 = (_number(corners, tag) for tag in CORNERS)
    if x2 <= x1 or y2 <= y1:
        raise Unusable(f"the box ({x1:g}, {y1:g}, {x2:g}, {y2:g}) has no area. Draw it again, or delete it.")
    difficult = _text(fields, "difficult").lower() in ("1", "1.0", "true", "yes")
    return Box(class_name(_text(fields, "name")), (x1, y1, x2, y2), difficult)


def _from_zero(box: Box) -> Box:
    x1, y1, x2, y2 = box.corners
    return box._replace(corners=(x1 - 1, y1 - 1, x2, y2))


def _tag(element: etree._Element) -> str:
    return str(element.tag).rpartition("}")[2].lower()


def _children(element: etree._Element | None) -> dict[str, etree._Element]:
    return {} if element is None else {_tag(child): child for child in element}


def _text(fields: dict[str, etree._Element], tag: str) -> str:
    return (fields[tag].text or "").strip() if tag in fields else ""


def _number(fields: dict[str, etree._Element], tag: str) -> float:
    return number(_text(fields, tag).replace(",", "."), f"<{tag}>")
