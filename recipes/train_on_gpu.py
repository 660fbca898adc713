"""Train a model on a store of images (see image_store.py), with KERAS_BACKEND=jax. It has run on CPUs only."""

import time
from pathlib import Path

import click
import jax
import numpy as np
from gpu_training import GpuTrainer, Run
from image_store import Store

import lmsdet
from lmsdet.training.averaging import assign_weights
from lmsdet.training.distributed import precision
from lmsdet.training.sizes import batch_sizes

AUGMENTATION = lmsdet.Augmentation(zoom=(0.5, 1.8), mosaic=0.5)


@click.command(help=__doc__)
@click.argument("store", type=Path)
@click.argument("model")
@click.argument("out", type=Path)
@click.option("--minutes", type=float, required=True)
@click.option("--batch-size", default=256)
@click.option("--learning-rate", default=3e-3)
@click.option("--backbone-rate", default=6e-4)
@click.option(
    "--share", "shares", type=(str, float), multiple=True, help="How often a dataset is drawn.  [default: alike]"
)
def main(
    store: Path, model: str, out: Path, minutes: float, batch_size: int, learning_rate: float, backbone_rate: float,
    shares: list[tuple[str, float]],
) -> None:  # fmt: skip
    images, result = Store(store), lmsdet.load(model)
    recipe = lmsdet.Recipe(
        learning_rate, backbone_rate, batch_size=batch_size, freeze="nothing", backbone_statistics=True, balance=True,
        augmentation=AUGMENTATION,
    )  # fmt: skip
    drawn = dict(shares) or dict.fromkeys(images.datasets, 1.0)
    with precision(mixed=True):
        trainer = GpuTrainer(result.adapted(), Run(recipe, batch_sizes(result.spec.size), drawn))
    trainer.compile()
    pixels, start = jax.device_put(np.asarray(images.pixels)), time.monotonic()

    def save() -> None:
        assign_weights(result, trainer.average())
        result.save(out)

    for loss in trainer.train(images, pixels, lambda: (time.monotonic() - start) / (60 * minutes)):
        click.echo(f"{trainer.steps * batch_size:,} images, loss {loss:.3f}")
        save()
    save()


if __name__ == "__main__":
    main()
