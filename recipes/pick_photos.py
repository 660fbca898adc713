"""Writes to OUT, as COCO JSON, the labels of the model-labelled COCO photos that show the class WANTED.

Put OUT beside the photos' folder, images/.
"""

import json
import lzma
from pathlib import Path

import click

LABELS = Path(__file__).with_name("coco_photos.json.xz")
CLOSE_UP = 0.3  # of the photo, that a person's box covers


@click.command(help=__doc__)
@click.argument("wanted")
@click.argument("out", type=Path)
@click.option("--negatives", default=0, help="Add so many close-ups of people in which the teacher saw no WANTED.")
def main(wanted: str, out: Path, negatives: int) -> None:
    coco = json.loads(lzma.decompress(LABELS.read_bytes()))
    names = {category["id"]: category["name"] for category in coco["categories"]}
    areas = {image["id"]: image["width"] * image["height"] for image in coco["images"]}
    sure, unsure, close_ups = set[int](), set[int](), set[int]()
    for box in coco["annotations"]:
        name, image = names[box["category_id"]], box["image_id"]
        width, height = box["bbox"][2:]
        if name == wanted:
            (unsure if box["iscrowd"] else sure).add(image)
        elif name == "person" and width * height > CLOSE_UP * areas[image]:
            close_ups.add(image)
    kept = sure.union(sorted(close_ups - sure - unsure)[:negatives])
    coco["images"] = [image for image in coco["images"] if image["id"] in kept]
    coco["annotations"] = [box for box in coco["annotations"] if box["image_id"] in kept]
    out.write_text(json.dumps(coco))
    click.echo(f"{len(kept):,} photos, {len(sure):,} of them with a {wanted}")


if __name__ == "__main__":
    main()
