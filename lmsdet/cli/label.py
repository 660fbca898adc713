"""`lmsdet label`."""

import json
from pathlib import Path
from typing import Any

import click

from lmsdet.cli import options
from lmsdet.cli.data_options import split_names

CONFIDENCE = click.FloatRange(0, 1, min_open=True)


@click.command(short_help="Let a large model label images or a video.")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The dataset's folder.")
@click.option(
    "--classes", multiple=True, callback=split_names, metavar="A,B", help="What to label.  [default: all that it knows]"
)
@click.option(
    "--teacher",
    help="A Hugging Face object detector, by name or folder, or an lmsdet model.  [default: facebook/detr-resnet-50]",
)
@click.option("--score", type=CONFIDENCE, help="The least confidence of an object.  [default: by teacher]")
@click.option("--unsure", type=CONFIDENCE, help="The least confidence of an ignored region.  [default: by teacher]")
@options.every
@options.fps
@options.as_json
def command(sources: tuple[str, ...], out: Path, as_json: bool, **settings: Any) -> None:
    """Label each SOURCE, which is an image, a folder, a glob or a video, and write a COCO dataset to OUT.

    Run the same command again to resume. Your images, and labels that OUT holds already, are never changed.
    """
    import lmsdet
    from lmsdet.core.images import CONTACT_SHEET

    dataset = lmsdet.label(sources, out=out, **{key: value for key, value in settings.items() if value is not None})
    images = {split: len(samples) for split, samples in dataset.splits.items()}
    boxes = sum(len(sample.boxes) for sample in dataset)
    regions = sum(len(sample.regions) for sample in dataset)
    if as_json:
        facts = {"dataset": str(out), "classes": dataset.classes, "images": images, "boxes": boxes, "regions": regions}
        click.echo(json.dumps({**facts, "sheet": str(out / CONTACT_SHEET)}))
    else:
        splits = " and ".join(f"{count:,} {split}" for split, count in images.items())
        click.echo(f"{out}: {splits} images, model-labelled with {boxes:,} boxes and {regions:,} ignored regions.")
        click.echo(f"Look at {out / CONTACT_SHEET} before you train.")
