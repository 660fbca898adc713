"""`lmsdet frames`."""

import json
from contextlib import closing
from pathlib import Path

import click

from lmsdet.cli import options


@click.command(short_help="Save frames of videos as images to label.")
@click.argument("videos", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The images' folder.")
@options.every
@options.fps
@options.as_json
def command(videos: tuple[Path, ...], out: Path, every: int | None, fps: float | None, as_json: bool) -> None:
    """Save frames of the VIDEOS files as OUT/NAME_MILLISECONDS.jpg. No image is overwritten."""
    from tqdm import tqdm

    from lmsdet.video.addresses import Source
    from lmsdet.video.reader import Video
    from lmsdet.video.sampling import EVERY, save_frames

    if every and fps is not None:
        raise click.UsageError("Give --every or --fps, not both.")
    for path in videos:
        shown = click.format_filename(path)
        with closing(Video(Source("file", str(path), shown))) as video:
            frames = tqdm(video.frames(fps), shown, unit=" frames", delay=2, leave=False, disable=None)
            written, kept = map(len, save_frames(frames, out, path.stem, 1 if fps else every or EVERY))
        if as_json:
            click.echo(json.dumps({"video": str(path), "folder": str(out), "written": written, "kept": kept}))
        else:
            rest = f"; {kept:,} were there already, and are kept" if kept else ""
            click.echo(f"{shown}: wrote {written:,} images in {click.format_filename(out)}{rest}.")
