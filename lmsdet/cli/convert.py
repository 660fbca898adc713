"""`lmsdet convert`."""

from pathlib import Path

import click

from lmsdet.cli.data_options import Read, dataset_options


@click.command(short_help="Write a dataset as VOC, YOLO or COCO.")
@click.argument("data", nargs=-1, required=True)
@click.option("--to", required=True, type=click.Choice(["voc", "yolo", "coco"], case_sensitive=False))
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="A new or empty folder.")
@dataset_options
def command(data: tuple[str, ...], to: str, out: Path, read: Read) -> None:
    """Write the dataset in DATA to OUT in another format, with its splits and with copies of its images."""
    import lmsdet

    dataset = read(*data)
    lmsdet.convert(dataset, out, to)
    splits = ", ".join(f"{len(samples):,} {split}" for split, samples in dataset.splits.items())
    click.echo(f"{out}: {splits} images, with {sum(len(sample.boxes) for sample in dataset):,} boxes.")
