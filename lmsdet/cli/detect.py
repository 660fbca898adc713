"""`lmsdet detect`."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import click

from lmsdet.cli import options
from lmsdet.core.files import walk


@click.command(short_help="Find objects in pictures.")
@click.argument(
    "sources", metavar="SOURCE...", nargs=-1, required=True, type=click.Path(readable=False, path_type=Path)
)
@click.option("--model", default="lms-fast", help="A zoo name, or a .tflite, .onnx or .keras file.")
@click.option("--score", type=click.FloatRange(0, 1), default=0.4, help="The least score to report.")
@options.tile
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Save each picture here, with its boxes.")
@click.option(
    "--save-labels", type=click.Choice(["voc", "yolo"], case_sensitive=False),
    help="Write labels beside the pictures, or in --out. No label is overwritten.",
)  # fmt: skip
@click.option("--threads", type=click.IntRange(1), help="[default: one for each core]")
@options.as_json
def command(
    sources: tuple[Path, ...], model: str, score: float, tile: bool | None, out: Path | None, save_labels: str | None,
    threads: int | None, as_json: bool,
) -> None:  # fmt: skip
    """Find objects in each SOURCE: a picture, or a folder that is searched to any depth.

    A picture that can't be read is reported, the others still get their results, and the exit code is 1.
    """
    import numpy as np

    from lmsdet import Detector, LmsdetError
    from lmsdet.core.images import write_image

    pictures, problems = _gather(sources, out)
    for problem in problems:
        click.echo(f"Error: {problem}", err=True)
    detector, places = Detector(model, threads), _places(pictures, out) if out else {}
    failed = bool(problems)
    for picture, found in zip(pictures, detector.map(pictures, score, tile, keep_going=True), strict=True):
        try:
            if isinstance(found, LmsdetError):
                raise found
            if as_json:
                click.echo(json.dumps({"image": str(picture), "detections": found.to_list()}))
            else:
                rows = [f"  {name} {value:.2f}  {' '.join(f'{v:.0f}' for v in box)}" for name, value, box in found]
                click.echo("\n".join([f"{click.format_filename(picture)}: {len(found) or 'nothing'} found", *rows]))
            if out:
                write_image(places[picture], np.asarray(found.plot(picture)))
            if save_labels:
                from lmsdet.data.saving import save_labels as save

                if not save(picture, found, save_labels, places[picture].parent if out else None):
                    click.echo(f"{picture} has a label already, which is kept.", err=True)
        except LmsdetError as error:
            click.echo(f"Error: {error}", err=True)
            failed = True
    raise click.exceptions.Exit(failed)


def _gather(sources: Sequence[Path], out: Path | None) -> tuple[list[Path], list[str]]:
    """Each picture once, in order, but none that an earlier run drew into `out`; and what is wrong with the folders."""
    from lmsdet.core.images import is_picture

    pictures, problems, drawn = [], [], out.resolve() if out else None
    for source in sources:
        found = sorted(filter(is_picture, walk(source))) if source.is_dir() else [source]
        if drawn and source.is_dir() and source.resolve() in drawn.parents:
            found = [path for path in found if drawn not in path.resolve().parents]
        if not found:
            problems.append(f"{source} holds no pictures. Give a folder of JPEG, PNG, BMP, WebP or TIFF files.")
        pictures += found
    return list(dict.fromkeys(pictures)), problems


def _places(pictures: Sequence[Path], out: Path) -> dict[Path, Path]:
    """Where each drawn copy goes: `out` repeats the folders below what the pictures share, so no two names clash."""
    from lmsdet.core.images import is_picture

    whole = [Path(os.path.abspath(picture)) for picture in pictures]  # noqa: PTH100 (links must stay as they are)
    root = os.path.commonpath([path.parent for path in whole]) if whole else ""
    places = [out / path.relative_to(root) for path in whole]
    places = [place if is_picture(place) else place.with_name(f"{place.name}.jpg") for place in places]
    if {place.resolve() for place in places} & {path.resolve() for path in whole}:
        raise click.UsageError(f"Drawing into {out} would overwrite the pictures themselves. Choose another folder.")
    return dict(zip(pictures, places, strict=True))
