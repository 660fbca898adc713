"""CVAT's XML, version 1.1: for images, or for a video whose frames were exported with it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from lmsdet.data.formats.common.collector import Box, Labels, class_name
from lmsdet.data.formats.common.index import Index, indexed_format
from lmsdet.data.formats.common.shapes import Corners, enclosing, from_centre, rotated
from lmsdet.data.formats.common.text import MAX_INDEX_BYTES, number, numbers
from lmsdet.data.formats.common.tree import split_in
from lmsdet.data.formats.common.xml import Element, children, read_xml, tag, text
from lmsdet.data.problems import Unusable

AREA_TYPES = ("", "any", "bbox", "rectangle", "polygon", "mask", "ellipse")  # of the labels that can have a box
_FRAME = re.compile(r"frame_(\d+)", re.IGNORECASE)
Shape = tuple[str, Element]  # with its class


def _read_file(file: Path, index: Index) -> bool:
    root = read_xml(file, MAX_INDEX_BYTES)
    if tag(root) != "annotations":
        return False
    index.collector.declare(_classes(root))

    def labels(shapes: Sequence[Shape], sides: Element | None = None) -> Labels:
        rows = [(shape.sourceline, (name, shape)) for name, shape in shapes if tag(shape) != "tag"]
        boxes = index.collector.parse(file, rows, _box)
        if sides is None:
            return Labels(boxes)
        return Labels(boxes, (number(sides.get("width") or 0, "a width"), number(sides.get("height") or 0, "a height")))

    for image in (child for child in root if tag(child) == "image"):
        shapes = [(shape.get("label", ""), shape) for shape in image]
        index.add(file, image.get("name", ""), partial(labels, shapes, image), split_in(image.get("subset", "")))
    if tracks := [child for child in root if tag(child) == "track"]:
        for name, shapes in _frames(tracks, file, index):
            index.add(file, name, partial(labels, shapes))
    return True


def _classes(root: Element) -> Iterator[str]:
    for label in map(children, root.iterfind("{*}meta/*/{*}labels/{*}label")):
        if text(label, "type") in AREA_TYPES and "parent" not in label:  # a skeleton's points have one
            yield class_name(text(label, "name"))


def _frames(tracks: Sequence[Element], file: Path, index: Index) -> Iterator[tuple[str, list[Shape]]]:
    """The name of each frame that lies near the file, with the shapes that are in view in it."""
    by_frame: dict[int, list[Shape]] = defaultdict(list)
    for track in tracks:
        for shape in track:
            if shape.get("outside") != "1":
                by_frame[int(number(shape.get("frame"), "a frame"))].append((track.get("label", ""), shape))
    for image in index.tree.images:
        if (match := _FRAME.fullmatch(image.stem)) and image.is_relative_to(file.parent):
            yield str(image.relative_to(file.parent)), by_frame.pop(int(match[1]), [])
    if by_frame:
        cause = f"has boxes in {len(by_frame):,} frames with no image, such as frame_{min(by_frame):06}."
        index.collector.note(file, f"{cause} Export it with its images.")


def _box(row: Shape) -> Box:
    name, shape = row
    degrees = number(shape.get("rotation") or 0, "the rotation")
    return Box(class_name(name), rotated(_corners(shape), degrees, ellipse=tag(shape) == "ellipse"))


def _corners(shape: Element) -> Corners:
    def values(*names: str) -> list[float]:
        return [number(shape.get(name, "").replace(",", "."), name) for name in names]

    match tag(shape):
        case "box":
            return enclosing(values("xtl", "ytl", "xbr", "ybr"))
        case "polygon" if shape.get("points", "").count(",") >= 3:
            return enclosing(numbers(re.split("[,;]", shape.get("points", "").strip("; ")), "a point"))
        case "ellipse":
            x, y, across, down = values("cx", "cy", "rx", "ry")
            return from_centre(x, y, 2 * across, 2 * down)
        case "mask":
            left, top, width, height = values("left", "top", "width", "height")
            return left, top, left + width, top + height
    raise Unusable(f"a <{tag(shape)}> outlines no object. Draw a box, a polygon, an ellipse or a mask.")


FORMAT = indexed_format((".xml",), _read_file, lambda tree, path: not tree.labelled_by(path))
