"""LabelMe's JSON: a file of shapes for each image. AnyLabeling writes it too."""

import math
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from lmsdet.data.formats.common import Format
from lmsdet.data.formats.common.collector import Box, Collector, Labels, class_name
from lmsdet.data.formats.common.pairing import collect_pairs
from lmsdet.data.formats.common.shapes import enclosing, from_centre
from lmsdet.data.formats.common.text import number, read_json
from lmsdet.data.formats.common.tree import Tree
from lmsdet.data.problems import Unusable

OUTLINES = ("rectangle", "polygon", "mask", "circle", "rotation", "oriented_rectangle")
IGNORE, BACKGROUND = "__ignore__", "_background_"  # LabelMe's own names


def _read_folder(tree: Tree, collector: Collector) -> bool:
    named = [path for path in tree.ending(".json") if tree.labelled_by(path)]
    if not _are_labelme(named):
        return False
    folders = {path.parent for path in named}
    files = [path for path in tree.ending(".json") if path.parent in folders]
    collect_pairs(tree, files, partial(_read_file, collector), collector)
    return True


def _are_labelme(files: list[Path]) -> bool:
    """By the first that is JSON."""
    for path in files:
        with suppress(Unusable, OSError):
            content = read_json(path)
            return isinstance(content, dict) and "shapes" in content
    return False


def _read_file(collector: Collector, path: Path) -> Labels:
    content = read_json(path)
    shapes = content.get("shapes") if isinstance(content, dict) else None
    if not isinstance(shapes, list) or not all(isinstance(shape, dict) for shape in shapes):
        raise Unusable('"shapes" must be a list of objects, as LabelMe has it.')
    objects: dict[object, list[dict[str, Any]]] = {}
    for place, shape in enumerate(shapes):
        if shape.get("label") != BACKGROUND:
            group = shape.get("group_id")  # the shapes of one class in a group are the parts of one object
            objects.setdefault(place if group is None else f"{group} {shape.get('label')}", []).append(shape)
    boxes = collector.parse(path, [(None, parts) for parts in objects.values()], _box)
    width, height = (number(content.get(side) or 0, side) for side in ("imageWidth", "imageHeight"))
    return Labels(boxes, (width, height))


def _box(parts: list[dict[str, Any]]) -> Box:
    corners = enclosing([value for shape in parts for value in _points(shape)])
    name = class_name(str(parts[0].get("label") or ""))
    if name == IGNORE:
        return Box("", corners, region=True)
    return Box(name, corners, difficult=parts[0].get("difficult") is True)


def _points(shape: dict[str, Any]) -> list[float]:
    """x, y, x, y, ..., which the shape's box encloses."""
    kind, points = str(shape.get("shape_type") or "polygon").lower(), shape.get("points")
    if kind not in OUTLINES:
        raise Unusable(f"a {kind:.40} outlines no object. Draw a rectangle, a polygon or a circle.")
    if not isinstance(points, list) or len(points) < 2 or not all(isinstance(p, list) and len(p) == 2 for p in points):
        raise Unusable(f"a {kind} needs two points or more, each an x and a y.")
    values = [number(value, "a point") for point in points for value in point]
    if kind == "circle":  # its centre, and a point on its edge
        diameter = 2 * math.dist(values[:2], values[2:4])
        return list(from_centre(values[0], values[1], diameter, diameter))
    return values


FORMAT = Format(_read_folder)
