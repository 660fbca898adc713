"""`lmsdet zones`, and the way to name cameras and zones that `lmsdet watch` shares with it."""

import json
import re
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lmsdet.cli import options

if TYPE_CHECKING:
    from lmsdet.video.settings import Config

SUFFIXES = (".jpg", ".jpeg", ".png")


def cameras(function: Callable[..., None]) -> Callable[..., None]:
    """The arguments that `configure` takes."""
    # Any number of sources: click would quote a second one in its error, password and all.
    source = click.argument("sources", nargs=-1, metavar="[SOURCE]")
    zone = click.option(
        "--zone", "outlines", multiple=True, metavar="[NAME=]X,Y,X,Y,...",
        help="A polygon, in fractions of the frame. Repeat it for more.  [default: the whole frame]",
    )  # fmt: skip
    config = click.option("--config", metavar="FILE", help="A YAML file of cameras and their zones, instead of SOURCE.")
    return source(zone(config(function)))


def configure(sources: tuple[str, ...], outlines: tuple[str, ...], config: str | None, **settings: Any) -> Config:
    from lmsdet.video.config import make_config

    if len(sources) > 1:
        raise click.UsageError("Give one SOURCE, or several in a --config file. A zone with spaces needs quotes.")
    parts = [outline.rpartition("=") for outline in outlines]
    zones = {name.strip() or f"zone{n}": points for n, (name, _, points) in enumerate(parts, 1)}
    if len(zones) < len(outlines):
        raise click.UsageError("Two zones have the same name. Give each its own.")
    return make_config(sources[0] if sources else None, config, zones=zones or None, **settings)


@click.command(short_help="Draw a camera's zones on one of its frames.")
@cameras
@click.option(
    "--out", default="zones.jpg", type=click.Path(dir_okay=False, path_type=Path),
    help="The picture to write. With several cameras, each adds its number and name.",
)  # fmt: skip
@options.as_json
def command(out: Path, as_json: bool, **given: Any) -> None:
    """Draw the zones on the first frame of SOURCE, over a grid from which to read their points."""
    from lmsdet.core.images import write_image
    from lmsdet.video.frames import Video
    from lmsdet.video.overlay import plan

    if out.suffix.lower() not in SUFFIXES:
        raise click.BadParameter(f"End the name with one of {', '.join(SUFFIXES)}.", param_hint="--out")
    named = configure(**given).cameras
    for n, (name, camera) in enumerate(named.items(), 1):
        path = out if len(named) == 1 else out.with_stem("-".join([out.stem, str(n), *re.findall(r"\w+", name[:50])]))
        if path.resolve() == Path(camera.source.address).resolve():
            raise click.BadParameter(f"{path} is the source. Choose another name.", param_hint="--out")
        with closing(Video(camera.source)) as video:
            frame = next(video.frames())
        write_image(path, plan(frame.pixels, {title: zone.points for title, zone in camera.zones.items()}))
        facts = {"camera": name, "picture": str(path), "size": frame.size, "zones": list(camera.zones)}
        click.echo(json.dumps(facts) if as_json else f"{path}: {name}, {frame.size[0]}x{frame.size[1]}")
