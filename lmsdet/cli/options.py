"""Options that several commands share."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import click

from lmsdet.core.sizes import Size, parse_size

POSITIVE = click.FloatRange(0, min_open=True)

as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
run_folder = click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The run's folder."
)
every = click.option("--every", type=click.IntRange(1, 10**9), metavar="N", help="Take one frame in N.  [default: 5]")
fps = click.option(
    "--fps", type=click.FloatRange(0, 1000, min_open=True), help="Take this many frames a second, instead of --every."
)
batch_size = click.option("--batch-size", type=click.IntRange(2), help="[default: 16; 8 for a small dataset]")
mixed_precision = click.option(
    "--mixed-precision/--no-mixed-precision",
    default=None,
    help="Compute in bfloat16.  [default: on JAX, where the device has it]",
)
tile = click.option(
    "--tile/--no-tile",
    default=None,
    help="Search overlapping tiles too, for small objects.  [default: as the model learnt]",
)


def use_onednn() -> None:
    """Call before TensorFlow is imported. It turns oneDNN on for some processors only, but others train faster with it.

    The library leaves this to its user, since on those processors oneDNN is very slow on batches of one.
    """
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


@contextmanager
def keras_progress() -> Iterator[int]:
    """Sends what Keras prints to stderr. Yields its `verbose`: a bar on a terminal, else a line an epoch."""
    with redirect_stdout(sys.stderr):
        yield 1 if sys.stderr.isatty() else 2


class SizeType(click.ParamType):
    """One number, or a pair."""

    name = "N|WxH"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int | Size:
        try:
            return parse_size(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


size = click.option(
    "--size", type=SizeType(),
    help="Spend about N x N pixels in each image's shape, or use exactly WxH.  [default: the model's pixel count]",
)  # fmt: skip
iou = click.option(
    "--iou", type=click.FloatRange(0, 1), help="Boxes of a class that overlap by more are one object.  [default: 0.5]"
)
