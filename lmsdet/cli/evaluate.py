"""`lmsdet evaluate`."""

import json
from pathlib import Path

import click

from lmsdet.cli import options
from lmsdet.cli.data_options import Read, choose_split, dataset_options


@click.command(short_help="Score a model on labelled images.")
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@click.option("--split", help="train, val, test or all.  [default: test, else val, else all]")
@click.option("--protocol", type=click.Choice(["voc07", "voc12", "coco", "kitti"], False), default="voc07")
@options.size
@options.tile
@options.iou
@click.option("--score", type=float, help="The threshold for the counts, not for mAP.  [default: the model's, or 0.4]")
@click.option(
    "--conditions/--no-conditions", default=None,
    help="Four more passes, in synthetic light, greyscale and occlusion.  [default: with --report]",
)  # fmt: skip
@click.option(
    "--report", "folder", type=click.Path(file_okay=False, writable=True, path_type=Path),
    help="Write report.html and report.json in this folder.",
)  # fmt: skip
@dataset_options
@options.as_json
def command(
    model: str, data: tuple[str, ...], split: str | None, protocol: str, tile: bool | None, score: float | None,
    size: int | tuple[int, int] | None, iou: float | None, conditions: bool | None, folder: Path | None, read: Read,
    as_json: bool,
) -> None:  # fmt: skip
    """Score MODEL, a zoo name or a model file, on the labelled images in DATA. Classes are matched by name."""
    import lmsdet

    detector = lmsdet.Detector(model, size=size)
    split, dataset = choose_split(read(*data), split)
    report = lmsdet.evaluate(
        detector, dataset, protocol, tile, score=score, iou=iou,
        conditions=folder is not None if conditions is None else conditions,
    )  # fmt: skip
    click.echo(json.dumps({"model": model, "split": split, **report.to_dict()}) if as_json else str(report))
    if folder:
        sets = " + ".join(Path(path).absolute().name for path in data)
        page = report.save(folder, f"{Path(model).name} on {sets}, {split}")
        click.echo(f"Wrote {click.format_filename(page)}", err=True)
