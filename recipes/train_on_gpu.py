"""Train MODEL on a STORE of images (see image_store.py), with KERAS_BACKEND=jax.

OUT gets the run's averaged weights as best.keras, and their figures on VALIDATION's val split in history.json.
"""

import json
import time
from pathlib import Path
from typing import Any

import click
import jax
import numpy as np
from gpu_training import GpuTrainer, Run, Size
from image_store import Store

import lmsdet
from lmsdet.cli.data_options import Read, dataset_options
from lmsdet.core.sizes import as_size, parse_size
from lmsdet.model import DetectionModel
from lmsdet.training.averaging import assign_weights
from lmsdet.training.distributed import precision
from lmsdet.training.trainer import store_threshold
from lmsdet.training.validation import validate


def finish(model: DetectionModel, validation: lmsdet.Dataset, out: Path, images: int, minutes: float) -> None:
    """Leave in `out` what `lmsdet train` would."""
    logs = validate(model, validation)
    store_threshold(model, logs)
    model.save(out / "best.keras")
    (out / "history.json").write_text(json.dumps([{"pictures": images, "minutes": minutes, **logs}]))
    click.echo(json.dumps(logs))


@click.command(help=__doc__)
@click.argument("store", type=Path)
@click.argument("model")
@click.argument("validation")
@click.argument("out", type=Path)
@click.option("--images", type=int, required=True, help="The run's length.")
@click.option("--size", "sizes", type=parse_size, multiple=True, required=True, help="Batches take each in turn.")
@click.option(
    "--share", "shares", type=(str, float), multiple=True, required=True, help="How often a dataset is drawn."
)
@click.option("--batch-size", default=256)
@click.option("--learning-rate", default=3e-3)
@click.option("--backbone-rate", default=9e-4)
@click.option("--zoom", type=float, nargs=2, default=(0.5, 1.8))
@click.option("--stretch", default=1.2)
@click.option("--mosaic", default=0.5)
@click.option("--night", default=0.0)
@dataset_options
def main(
    store: Path, model: str, validation: str, out: Path, images: int, sizes: list[int | Size],
    shares: list[tuple[str, float]], batch_size: int, learning_rate: float, backbone_rate: float, read: Read,
    **augmentation: Any,
) -> None:  # fmt: skip
    stored, held_out = Store(store), read(validation)["val"]
    result = lmsdet.load(model).adapted(held_out.classes)
    recipe = lmsdet.Recipe(
        learning_rate, backbone_rate, batch_size=batch_size, freeze="nothing", backbone_statistics=True, balance=True,
        augmentation=lmsdet.Augmentation(**augmentation),
    )  # fmt: skip
    with precision(mixed=True):
        trainer = GpuTrainer(result.adapted(), Run(recipe, list(map(as_size, sizes)), dict(shares)))
    trainer.compile()
    pixels, start = jax.device_put(np.asarray(stored.pixels)), time.monotonic()
    for loss in trainer.train(stored, pixels, lambda: trainer.steps * batch_size / images):
        click.echo(f"{trainer.steps * batch_size:,} images, loss {loss:.3f}")
        assign_weights(result, trainer.average())
        result.save(out / "last.keras")
    assign_weights(result, trainer.average())
    finish(result, held_out, out, trainer.steps * batch_size, (time.monotonic() - start) / 60)


if __name__ == "__main__":
    main()
