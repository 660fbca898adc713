"""What `model.fit` does with a `Dataset`, and with the batches that Keras reads for itself."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import keras
import numpy as np

from lmsdet.core.errors import TrainingError
from lmsdet.data.dataset import Dataset
from lmsdet.data.reading import DatasetLike, as_dataset
from lmsdet.training.callbacks import Clock, FiniteLoss, Schedule
from lmsdet.training.choices import choose_epochs, suit_input
from lmsdet.training.losses import PADDING, TARGET_FORMAT
from lmsdet.training.recipe import Recipe, default_choices, following, settle
from lmsdet.training.trainer import ENDLESS, Trainer, store_threshold

# Fields of a recipe:
FOR_BATCHES = ("batch_size", "balance", "augmentation", "seed", "multi_scale")
FOR_OPTIMISER = ("learning_rate", "backbone_rate", "weight_decay", "freeze", "backbone_statistics")


def is_dataset(given: Any) -> bool:
    return isinstance(given, Dataset | str | os.PathLike)


def fit_dataset(
    model: keras.Model, data: DatasetLike, recipe: Recipe | None, /, *, validation_data: DatasetLike | None = None,
    epochs: int | None = None, initial_epoch: int = 0, batch_size: int | None = None, shuffle: bool = True,
    callbacks: Sequence[keras.callbacks.Callback] | None = None, verbose: int | str = 1,
    steps_per_epoch: int | None = None, validation_freq: Any = 1, **others: Any,
) -> keras.callbacks.History:  # fmt: skip
    """Of a dataset with several splits, `train` is learnt and `val` validates."""
    if unused := [*others, *([] if shuffle else ["shuffle"])]:
        raise TrainingError(f"With a Dataset, fit has no use for {', '.join(unused)}. Leave that out.")
    data = as_dataset(data)
    val_data = None if validation_data is None else as_dataset(validation_data, "val")
    if len(data.splits) > 1:
        val_data = data["val"] if val_data is None and "val" in data.splits else val_data
        data = data["train"]
    suit_input(model, data, verbose)
    settled = settle(recipe, default_choices(model, data))
    settled = replace(settled, batch_size=batch_size or settled.batch_size)
    trainer = Trainer(
        model, data, val_data, settled,
        verbose=verbose, steps_per_epoch=steps_per_epoch, validation_freq=validation_freq,
    )  # fmt: skip
    if epochs is None:
        epochs = 1 if steps_per_epoch else choose_epochs(len(data), verbose)
    trainer.clock.steps = max(trainer.per_epoch * epochs, 1)
    trainer.clock.step = trainer.per_epoch * initial_epoch
    with _optimising(model, recipe, settled):
        return trainer.advance(model, callbacks=callbacks or [])


def fit_batches(
    model: keras.Model, x: Any, recipe: Recipe | None, /, y: Any = None, *args: Any, **options: Any
) -> keras.callbacks.History:
    """Arrays, a `tf.data.Dataset`, a `PyDataset` or a generator, as they come: nothing is augmented."""
    _refuse(recipe, FOR_BATCHES, "You give fit the batches")
    if any(options.get(name) is not None for name in ("class_weight", "sample_weight")):
        raise TrainingError("A detector's loss takes no class_weight or sample_weight. Repeat images instead.")
    validation = options.get("validation_data")
    if is_dataset(validation):
        raise TrainingError("A Dataset validates only a fit on a Dataset. Give validation_data in the form of x.")
    if isinstance(validation, tuple):
        options["validation_data"] = validation[0], as_targets(validation[1], len(model.spec.classes))
    options["callbacks"] = [_WholeFit(Clock()), FiniteLoss(), *(options.get("callbacks") or [])]
    targets = None if y is None else as_targets(y, len(model.spec.classes))
    with _optimising(model, recipe, settle(recipe, default_choices(model, Dataset((), {})))):
        store_threshold(model, {})
        return keras.Model.fit(model, x, targets, *args, **options)


def as_targets(rows_by_image: Any, classes: int) -> np.ndarray:
    """(N, M, 5), from that or from each image's own (boxes, 5)."""
    images = [np.asarray(rows, np.float32) for rows in rows_by_image]
    if any(rows.size and rows.shape[1:] != (5,) for rows in images):
        raise TrainingError(TARGET_FORMAT)
    targets = np.full((len(images), max(1, *map(len, images)), 5), PADDING, np.float32)
    for target, rows in zip(targets, images, strict=True):
        target[: len(rows)] = rows.reshape(-1, 5)
    objects = targets[targets[..., 4] >= 0]
    labels, sides = objects[:, 4], objects[:, 2:4] - objects[:, :2]
    if (labels >= classes).any() or (labels % 1).any() or (sides <= 0).any() or 0 < objects[:, :4].max(initial=0) <= 1:
        raise TrainingError(f"Some targets are no boxes in pixels of the model's {classes} classes. {TARGET_FORMAT}")
    return targets


def _optimising(model: keras.Model, given: Recipe | None, settled: Recipe) -> AbstractContextManager[None]:
    if not getattr(model, "optimizer", None):
        return following(model, settled)
    _refuse(given, FOR_OPTIMISER, "The model is compiled with your own optimiser")
    return nullcontext()


def _refuse(recipe: Recipe | None, fields: Sequence[str], cause: str) -> None:
    if recipe and (changed := [name for name in fields if getattr(recipe, name) != getattr(Recipe(), name)]):
        raise TrainingError(f"{cause}, so the recipe's {', '.join(changed)} would do nothing. Leave that out.")


class _WholeFit(Schedule):
    """Takes the run's length from Keras. Where that is unknown, the rate warms up and then holds."""

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        per_epoch = self.params["steps"]
        self.clock.steps = per_epoch * self.params["epochs"] if per_epoch else ENDLESS
        self.clock.step = per_epoch * epoch if per_epoch else self.clock.step
