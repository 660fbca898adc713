"""`lmsdet check`."""

import json
from pathlib import Path

import click

from lmsdet.cli import options
from lmsdet.cli.data_options import Read, dataset_options
from lmsdet.core.sizes import as_size


@click.command(short_help="Say what a label set holds, and what is wrong with it.")
@click.argument("data", nargs=-1, required=True)
@click.option("--size", type=options.SizeType(), default="320", help="The model's input, to judge small boxes by.")
@click.option(
    "--sheet", type=click.Path(dir_okay=False, path_type=Path),
    help="Write a contact sheet of labelled pictures to this .jpg or .png file.",
)  # fmt: skip
@click.option("--strict", is_flag=True, help="Exit with 1 if there is a problem, a near-twin name or a leak.")
@dataset_options
@options.as_json
def command(
    data: tuple[str, ...], size: int | tuple[int, int], sheet: Path | None, strict: bool, read: Read, as_json: bool,
) -> None:  # fmt: skip
    """Read the labelled pictures in DATA as training would, and report on them. No file of the set is changed."""
    import numpy as np

    from lmsdet.core.images import write_image
    from lmsdet.data.checking import check_dataset
    from lmsdet.data.thumbnails import contact_sheet

    if sheet and sheet.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise click.BadParameter("Give a file name that ends in .jpg or .png.", param_hint="--sheet")
    dataset = read(*data, quiet=True)
    if sheet and sheet.exists() and any(sheet.samefile(sample.path) for sample in dataset):
        raise click.BadParameter("That is a picture of the set. Give another name.", param_hint="--sheet")
    findings = check_dataset(dataset, as_size(size))
    click.echo(json.dumps(findings.to_dict()) if as_json else str(findings))
    if sheet:
        write_image(sheet, np.asarray(contact_sheet(dataset)))
        click.echo(f"Wrote {click.format_filename(sheet)}", err=True)
    elif not as_json:
        click.echo("To see the boxes on their pictures, add --sheet sheet.jpg.", err=True)
    if strict and (findings.problems or findings.twins or findings.leaks):
        raise SystemExit(1)
