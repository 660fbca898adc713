"""`lmsdet train`."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from lmsdet.cli import options
from lmsdet.cli.data_options import Read, dataset_options
from lmsdet.core.sizes import SizeLike, as_size

SHARE = click.FloatRange(0, 1)


@click.command(short_help="Train a model on labelled images.")
@click.argument("data", nargs=-1, required=True)
@click.option("--model", default="lms-fast", help="A zoo name, a .keras file or an architecture.")
@options.run_folder
@click.option("--epochs", type=click.IntRange(1), help="The run's length.  [default: to suit the dataset]")
@click.option("--minutes", type=options.POSITIVE, help="The run's length, instead of --epochs.")
@click.option(
    "--size", type=options.SizeType(), help="The input; one number is a square.  [default: to suit the dataset]"
)
@click.option("--start-size", type=options.SizeType(), help="A smaller, faster size for the start of the run.")
@click.option("--start-share", type=float, default=0.6, help="How much of the run that start is.")
@click.option(
    "--weights", type=click.Choice(["zoo", "imagenet", "random"]),
    help="What a named model starts from.  [default: zoo where it has the name, else imagenet]",
)  # fmt: skip
@click.option("--objective", type=click.Choice(["aligned", "multibox"]), help="The loss; multibox is the papers'.")
@click.option("--greyscale", is_flag=True, default=None, help="Learn, and then detect, without colour.")
@click.option(
    "--tile/--no-tile", default=None, help="Learn on tiles, for small objects in large frames.  [default: if needed]"
)
@click.option("--keep-classes", is_flag=True, help="Add the dataset's classes to the model's, which stay as they are.")
@options.batch_size
@click.option("--learning-rate", type=float, help="Of the neck and heads.  [default: by architecture]")
@click.option("--backbone-rate", type=float, help="Of the backbone.  [default: by architecture and set]")
@click.option("--freeze", type=click.Choice(["nothing", "first", "backbone"]), help="[default: first]")
@click.option("--backbone-statistics/--no-backbone-statistics", default=None, help="Whether its batch norms learn.")
@click.option("--balance", is_flag=True, help="Show images of rare classes more often.")
@click.option(
    "--zoom", type=click.FloatRange(0.05, 20), nargs=2, default=(0.6, 1.7), metavar="LEAST MOST",
    help="How far images are shrunk and enlarged. Lower it to learn smaller objects than the dataset has.",
)  # fmt: skip
@click.option("--mosaic", type=SHARE, default=0.0, help="The share of images that are four in one.")
@click.option("--patch", type=SHARE, default=0.0, help="The share of images cut as the papers' patches.")
@click.option("--flip", type=SHARE, default=0.5, help="The share of images mirrored; 0 where left and right differ.")
@click.option("--night", type=SHARE, default=0.0, help="The share of images made dark and noisy.")
@click.option("--blank", type=SHARE, default=0.02, help="The share of images replaced by a frame of one colour.")
@click.option(
    "--keep-shape/--no-keep-shape", default=None,
    help="Crop images to the input's shape instead of squeezing them.  [default: but for VGG on wide images]",
)  # fmt: skip
@click.option(
    "--multi-scale/--no-multi-scale", default=None,
    help="Vary the size and aspect ratio of batches.  [default: for lms-fast, where shapes are kept]",
)  # fmt: skip
@click.option("--seed", type=click.IntRange(0), default=0)
@options.mixed_precision
@click.option(
    "--team", type=(str, click.IntRange(2), click.IntRange(0)), metavar="ADDRESS:PORT COUNT RANK",
    help="Share the run among COUNT processes on JAX. The address is that of process 0, and RANK is this one's.",
)  # fmt: skip
@dataset_options
@options.as_json
def command(
    data: tuple[str, ...], model: str, out: Path, epochs: int | None, minutes: float | None,
    size: SizeLike | None, start_size: SizeLike | None, start_share: float, weights: str | None, keep_classes: bool,
    objective: str | None, greyscale: bool | None, tile: bool | None, mixed_precision: bool | None,
    team: tuple[str, int, int] | None, read: Read, as_json: bool, **settings: Any,
) -> None:  # fmt: skip
    """Train on the labelled images in DATA, and keep the best model as OUT/best.keras.

    Run the same command again to resume.
    """
    options.use_onednn()
    import lmsdet
    from lmsdet.api.resolver import NAMES, Kind, resolve

    dataset = read(*data)
    train_data, val_data = dataset["train"], dataset["val"]

    if team:
        _join(*team)
    import keras

    from lmsdet.training.validation import MONITOR, best_epoch

    keras.utils.set_random_seed(settings["seed"])
    kind = resolve(model).kind
    if weights and kind not in NAMES:
        raise click.UsageError("--weights goes with a name; a .keras file brings its own.")
    if kind not in NAMES or weights == "zoo" or (weights is None and kind is Kind.ZOO_NAME):
        start = lmsdet.load(model)
    else:
        start = lmsdet.zoo.build(model, dataset.classes, pretrained=weights != "random")
    if keep_classes:
        if objective or greyscale or not start.backbone_is_trained or start.spec.classes == dataset.classes:
            raise click.UsageError("--keep-classes is for a trained model of other classes, as it is.")
        start = start.adapted(size=size).extended(dataset.classes)
    else:
        _say_what_is_dropped(start.spec.classes, dataset.classes)
        start = start.adapted(dataset.classes, size, objective=objective, greyscale=greyscale)
    if tile:
        start.use_tiles(train_data)
    changes = {key: settings.pop(key) for key in vars(lmsdet.Augmentation()) if key in settings}
    recipe = lmsdet.Recipe(augmentation=lmsdet.Augmentation(**changes), **settings)
    with options.keras_progress() as verbose:
        history = lmsdet.train(
            start, train_data, val_data, out, epochs=epochs, minutes=minutes, recipe=recipe,
            start_size=as_size(start_size) if start_size else None, start_share=start_share,
            mixed_precision=mixed_precision, may_tile=tile is None, verbose=verbose,
        )  # fmt: skip
    best, path = best_epoch(history), str(out / "best.keras")
    if as_json:
        figures = {key: best[key] for key in ("val_map", MONITOR, "epoch")}
        click.echo(json.dumps({"model": path, **figures, "history": history}))
    else:
        click.echo(
            f"{path}: {100 * best['val_map']:.1f} mAP on {len(val_data)} validation images "
            f"({100 * best[MONITOR]:.1f} over IoU 0.5 to 0.95), epoch {best['epoch']}"
        )


def _say_what_is_dropped(known: Sequence[str], wanted: Sequence[str]) -> None:
    from lmsdet.core.class_names import match_names

    if dropped := [name for name in known if name not in match_names([name], wanted)]:
        some = ", ".join(dropped[:3]) + (f" and {len(dropped) - 3} more" if len(dropped) > 3 else "")
        click.echo(
            f"The dataset's classes replace the model's, so it will no longer find {some}. --keep-classes keeps them.",
            err=True,
        )


def _join(address: str, count: int, rank: int) -> None:
    if rank >= count or not address.rpartition(":")[2].isdigit():
        raise click.UsageError("--team takes ADDRESS:PORT, a count and a rank from 0, such as: 10.0.0.5:8476 2 0")
    if os.environ.setdefault("KERAS_BACKEND", "jax") != "jax":
        raise click.UsageError("--team needs KERAS_BACKEND=jax.")
    os.environ.setdefault("JAX_COORDINATOR_BIND_ADDRESS", address)  # or JAX listens on every interface
    sys.stdout = os.fdopen(os.dup(1), "w")  # JAX's collectives greet on descriptor 1, where the result goes
    os.dup2(2, 1)
    import keras

    click.echo(f"Waiting for all {count} processes at {address}.", err=True)
    keras.distribution.initialize(address, count, rank)
