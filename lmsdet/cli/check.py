"""`lmsdet check`."""

import json
from pathlib import Path

import click

from lmsdet.cli import options
from lmsdet.cli.data_options import Read, dataset_options
from lmsdet.core.sizes import as_size


@click.command(short_help="Say what a dataset holds, and what is wrong with it.")
@click.argument("data", nargs=-1, required=True)
@click.option("--size", type=options.SizeType(), default="320", help="The model's input, to matcher small boxes by.")
@click.option(
    "--sheet", type=click.Path(dir_okay=False, path_type=Path),
    help="Write a contact sheet of labelled images to this .jpg or .png file.",
)  # fmt: skip
@click.option("--strict", is_flag=True, help="Exit with 1 if there is a problem, a near-duplicate name or a leak.")
@dataset_options
@options.as_json
def command(
    data: tuple[str, ...], size: int | tuple[int, int], sheet: Path | None, strict: bool, read: Read, as_json: bool,
) -> None:  # fmt: skip
    """Read the labelled images in DATA as training would, and report on them. No file of the dataset is changed."""
    from lmsdet.core.images import write_drawing
    from lmsdet.core.writing import any_file, check_outputs
    from lmsdet.data.checking import check_dataset
    from lmsdet.data.thumbnails import contact_sheet

    if sheet and sheet.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise click.BadParameter("Give a file name that ends in .jpg or .png.", param_hint="--sheet")
    dataset = read(*data, quiet=True)
    inputs = [sample.path for sample in dataset]
    check_outputs([sheet] if sheet else [], any_file, inputs)
    findings = check_dataset(dataset, as_size(size))
    click.echo(json.dumps(findings.to_dict()) if as_json else str(findings))
    if sheet:
        write_drawing(sheet, contact_sheet(dataset), any_file, inputs)
        click.echo(f"Wrote {click.format_filename(sheet)}", err=True)
    elif not as_json:
        click.echo("To see the boxes on their images, add --sheet sheet.jpg.", err=True)
    if strict and (findings.problems or findings.similar_names or findings.leaks):
        raise SystemExit(1)
