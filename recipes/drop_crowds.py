"""Takes COCO's crowd boxes out of the VOC tree VOC_PLUS, whose labels have lost COCO's `iscrowd` flag.

Learnt as objects, they make a model draw one box around a scene of small people. Each <object> that is a crowd becomes
a <crowd>, which readers skip. A second call changes nothing.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from xml.etree import ElementTree

import click

from lmsdet.core.writing import any_file, write_file

COCO_FILES = "[0-9]" * 12 + ".xml"
# COCO outlines up to 13 objects of a class in an image, and then lists one crowd box around the rest.
MOST_OBJECTS = 13
# A few crowds follow fewer objects, and are known by their size.
LEAST_OBJECTS, TIMES_THE_MEDIAN = 10, 5


def area(element: ElementTree.Element) -> float:
    x1, y1, x2, y2 = (float(element.findtext(f"bndbox/{name}", "")) for name in ("xmin", "ymin", "xmax", "ymax"))
    return (x2 - x1) * (y2 - y1)


def find_crowds(annotation: ElementTree.Element) -> Iterator[ElementTree.Element]:
    by_class = defaultdict(list)
    for element in annotation.findall("object"):
        by_class[element.findtext("name")].append(element)
    for *objects, last in by_class.values():
        if len(objects) < LEAST_OBJECTS:
            continue
        if len(objects) >= MOST_OBJECTS or area(last) > TIMES_THE_MEDIAN * median(map(area, objects)):
            yield last


@click.command(help=__doc__)
@click.argument("voc_plus", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(voc_plus: Path) -> None:
    count = 0
    for path in (voc_plus / "Annotations").glob(COCO_FILES):
        annotation = ElementTree.parse(path).getroot()
        if annotation.find("crowd") is not None:
            continue
        crowds = list(find_crowds(annotation))
        for element in crowds:
            element.tag = "crowd"
        if crowds:
            write_file(path, ElementTree.tostring(annotation), any_file)
        count += len(crowds)
    click.echo(f"{count:,} crowd boxes taken out")


if __name__ == "__main__":
    main()
