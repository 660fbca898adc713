"""`lmsdet detect`."""

import json
import signal
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lmsdet.cli import options
from lmsdet.cli.data_options import split_names
from lmsdet.core.errors import LmsdetError

if TYPE_CHECKING:
    from lmsdet import Detections


@click.command(short_help="Find objects in images, videos and cameras.")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--model", default="lms-fast", help="A zoo name, or a .tflite, .onnx or .keras file.")
@click.option("--score", type=click.FloatRange(0, 1), help="The least confidence.  [default: the model's, or 0.4]")
@click.option("--classes", multiple=True, callback=split_names, metavar="A,B", help="Report only these classes.")
@options.iou
@click.option("--limit", type=click.IntRange(1), help="The most detections of an image.  [default: all]")
@options.size
@options.tile
@click.option("--track", is_flag=True, help="Follow each object through a video, and give it an id.")
@click.option(
    "--out", type=click.Path(path_type=Path),
    help="Save each image and video in this folder, with its boxes. For one source it may name the file.",
)  # fmt: skip
@click.option(
    "--save-labels", type=click.Choice(["voc", "yolo"], case_sensitive=False),
    help="Write labels beside the images, or beside copies in --out. No label is overwritten.",
)  # fmt: skip
@click.option(
    "--coco", type=click.Path(dir_okay=False, path_type=Path), help="Write the images' detections as COCO JSON."
)
@click.option("--threads", type=click.IntRange(1), help="[default: one for each core]")
@options.as_json
def command(
    sources: tuple[str, ...], model: str, size: int | tuple[int, int] | None, out: Path | None,
    save_labels: str | None, coco: Path | None, threads: int | None, as_json: bool, **query: Any,
) -> None:  # fmt: skip
    """Find objects in each SOURCE: an image, a video, a folder, a glob, a camera's number or a stream's address.

    What can't be read is reported, the rest still gets its results, and the exit code is 1. Ctrl-C ends a camera.
    """
    from lmsdet import Detector
    from lmsdet.cli.detect_outputs import CocoOutput, Drawings, Labels, Output
    from lmsdet.runtime.streaming import Item, find_items, stream

    items: dict[Item, None] = {}
    failed = False
    for source in sources:
        try:
            items |= dict.fromkeys(find_items(source, out))
        except LmsdetError as error:
            failed = _complain(error)
    if (coco or save_labels) and not all(isinstance(item, Path) for item in items):
        raise click.UsageError("--coco and --save-labels are for images. For a video, use --json or `lmsdet label`.")
    detector = Detector(model, threads, size=size)
    detector.query(query["score"], query["classes"])
    with ExitStack() as stack:
        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        outputs: list[Output] = [Labels(list(items), save_labels, out)] if save_labels else []
        if out:  # labels never lie beside drawn boxes, which training would learn
            outputs.append(Drawings(list(items), out / "drawn" if save_labels else out))
        if coco:
            outputs.append(CocoOutput(coco, detector.classes, Path(model).name))
        for output in outputs:
            stack.callback(output.finish)
        for found in stack.enter_context(closing(stream(detector, items, **query))):
            try:
                if isinstance(found, LmsdetError):
                    raise found
                click.echo(json.dumps(_facts(found)) if as_json else _in_words(found))
                for output in outputs:
                    output.add(found)
            except LmsdetError as error:
                failed = _complain(error)
    raise click.exceptions.Exit(failed)


def _complain(error: LmsdetError) -> bool:
    click.echo(f"Error: {error}", err=True)
    return True


def _facts(found: Detections) -> dict[str, Any]:
    if found.time is None:
        return {"image": found.source, "detections": found.to_list()}
    return {"video": found.source, "frame": found.frame, "time": round(found.time, 3), "detections": found.to_list()}


def _in_words(found: Detections) -> str:
    source = click.format_filename(found.source or "")
    if found.time is not None:
        counts = ", ".join(f"{count} {name}" for name, count in found.counts().items())
        return f"{source}, frame {found.frame}, {found.time:.2f} s: {counts or 'nothing'}"
    rows = [f"  {name} {score:.2f}  {' '.join(f'{value:.0f}' for value in box)}" for name, score, box in found]
    return "\n".join([f"{source}: {len(found) or 'nothing'} found", *rows])
