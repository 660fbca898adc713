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
    from lmsdet.monitoring.settings import Config

SUFFIXES = (".jpg", ".jpeg", ".png")


def cameras(function: Callable[..., None]) -> Callable[..., None]:
    """The arguments that `configure` takes."""
    # Any number of sources: click would quote a second one in its error, password and all.
    source = click.argument("sources", nargs=-1, metavar="[SOURCE]")
    zone = click.option(
        "--zone", "outlines", multiple=True, metavar="[NAME=]X,Y,X,Y,...",
        help="A polygon, in fractions of the frame. Repeat it for more.  [default: the whole frame]",
    )  # fmt: skip
    line = click.option(
        "--line", "lines", multiple=True, metavar="[NAME=]X,Y,X,Y", help="A line whose crossings are counted."
    )
    mask = click.option(
        "--mask", "masks", multiple=True, metavar="X,Y,X,Y,...", help="A polygon in which nothing counts."
    )
    config = click.option("--config", metavar="FILE", help="A YAML file of cameras and their zones, instead of SOURCE.")
    return source(zone(line(mask(config(function)))))


def configure(
    sources: tuple[str, ...], outlines: tuple[str, ...], lines: tuple[str, ...], masks: tuple[str, ...],
    config: str | None, **settings: Any,
) -> Config:  # fmt: skip
    from lmsdet.monitoring.config import make_config

    if len(sources) > 1:
        raise click.UsageError("Give one SOURCE, or several in a --config file. A zone with spaces needs quotes.")
    places = {"zones": _by_name(outlines, "zone"), "lines": _by_name(lines, "line"), "masks": masks or None}
    return make_config(sources[0] if sources else None, config, **places, **settings)


def _by_name(given: tuple[str, ...], kind: str) -> dict[str, str] | None:
    parts = [each.rpartition("=") for each in given]
    named = {name.strip() or f"{kind}{n}": points for n, (name, _, points) in enumerate(parts, 1)}
    if len(named) < len(given):
        raise click.UsageError(f"Two {kind}s have the same name. Give each its own.")
    return named or None


@click.command(short_help="Draw a camera's zones on one of its frames.")
@cameras
@click.option(
    "--out", default="zones.jpg", type=click.Path(dir_okay=False, path_type=Path),
    help="The image to write. With several cameras, each adds its number and name.",
)  # fmt: skip
@options.as_json
def command(out: Path, as_json: bool, **given: Any) -> None:
    """Draw the zones on the first frame of SOURCE, over a grid from which to read their points."""
    from lmsdet.core.images import write_drawing
    from lmsdet.core.writing import any_file, check_outputs, made_by_us
    from lmsdet.monitoring.overlay import with_grid
    from lmsdet.video.reader import Video

    if out.suffix.lower() not in SUFFIXES:
        raise click.BadParameter(f"End the name with one of {', '.join(SUFFIXES)}.", param_hint="--out")
    config = configure(**given)
    is_named = click.get_current_context().get_parameter_source("out") is not click.core.ParameterSource.DEFAULT
    for n, (name, own) in enumerate(config.cameras.items(), 1):
        camera, path = own.inheriting(config), out
        if len(config.cameras) > 1:
            path = out.with_stem("-".join([out.stem, str(n), *re.findall(r"\w+", name[:50])]))
        replaceable = any_file if is_named and path == out else made_by_us
        sources = [camera.source.address] if camera.source.kind == "file" else []
        check_outputs([path], replaceable, sources)
        with closing(Video(camera.source, camera.connection)) as video:
            frame = next(video.frames())
        write_drawing(path, with_grid(frame.pixels, camera), replaceable, sources)
        facts = {"camera": name, "picture": str(path), "size": frame.size, "zones": list(camera.zones)}
        click.echo(json.dumps(facts) if as_json else f"{path}: {name}, {frame.size[0]}x{frame.size[1]}")
