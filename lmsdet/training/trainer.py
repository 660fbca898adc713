"""`Trainer`: the one driver of Keras's `fit`, behind `model.fit`, `lmsdet.train` and pruning."""

import math
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from typing import Any

import keras

from lmsdet.core.errors import TrainingError
from lmsdet.data.dataset import Dataset
from lmsdet.networks.forward import ON_TENSORFLOW
from lmsdet.training.averaging import WeightAverage, Weights, assign_weights, read_weights
from lmsdet.training.batches import Batches
from lmsdet.training.callbacks import Averaging, Clock, FiniteLoss, Schedule
from lmsdet.training.distributed import Cluster, distributed
from lmsdet.training.progress import Progress
from lmsdet.training.recipe import Recipe
from lmsdet.training.validation import MONITOR, THRESHOLD, Logs, best_epoch, check_validation, validate

DIVERGED = 1e6  # a loss; that of an untrained model is under a thousandth of it
ENDLESS = 10**9  # epochs, of a run that ends by the clock
# Such a run leaves this much training between validations: so many seconds, or this share of a short run.
VALIDATION_GAP, VALIDATION_GAP_SHARE = 10.0, 0.05


class Trainer:
    """Holds what a run has reached: its clock, the weights' average, each validation's logs, and the best weights.

    Validation scores the average, in `scored`: a copy of the model at its full size, on one device, with no optimiser.
    """

    def __init__(
        self, model: keras.Model, train_data: Dataset, val_data: Dataset | None, recipe: Recipe,
        cluster: Cluster | None = None, *, verbose: int | str = 1, steps_per_epoch: int | None = None,
        validation_freq: int | Container[int] = 1,
    ) -> None:  # fmt: skip
        if recipe.multi_scale and not model.spec.resizable:
            raise TrainingError(f"{model.spec.architecture} takes one input size only. Leave multi_scale out.")
        model.spec = replace(model.spec, keep_shape=recipe.augmentation.keep_shape is not False)
        self.train_data, self.val_data, self.recipe, self.cluster = train_data, val_data, recipe, cluster or Cluster()
        self.verbose, self.validation_freq = verbose, validation_freq
        batches = Batches(model.spec, train_data, recipe, self.cluster)
        self.per_epoch, self.batch_size = steps_per_epoch or batches.per_epoch, batches.size
        if val_data is not None:
            check_validation(model.spec, val_data)
            self.scored = model.adapted()
        self.clock, self.average = Clock(), WeightAverage()
        self.history: list[Logs] = []
        self.best: Weights = {}

    @property
    def epoch_is_over(self) -> bool:
        return self.clock.step % self.per_epoch == 0 or self.clock.progress >= 1

    @property
    def result(self) -> Weights:
        """What the model is to end with."""
        return self.best or self.average.weights

    def give_result(self, model: keras.Model) -> None:
        assign_weights(model, self.result)
        store_threshold(model, best_epoch(self.history) if self.history else {})

    def advance(
        self, model: keras.Model, until: float = 1.0, *, saver: keras.callbacks.Callback | None = None,
        callbacks: Sequence[keras.callbacks.Callback] = (),
    ) -> keras.callbacks.History:  # fmt: skip
        """Train a compiled `model` up to `until` of the run, and leave it with the `result` so far.

        `saver` sees the weights that training goes on from. The user's `callbacks` see the average at an epoch's end,
        so that what they save is what was scored.
        """
        clock, batches = self.clock, Batches(model.spec, self.train_data, self.recipe, self.cluster)
        epochs = math.ceil(clock.steps / self.per_epoch) if clock.steps else ENDLESS
        schedule = Schedule(clock, until, self.cluster)
        own = [schedule, FiniteLoss(), Averaging(self.average), _Validation(self, schedule)]
        own += [saver] if saver else []
        own.append(_ShowAverage(self))
        progress = [Progress(clock, self.per_epoch, bar=self.verbose != 2)] if self.verbose else []
        options = {"callbacks": [*own, *callbacks, *progress], "shuffle": False, "verbose": 0}

        def fit(last_epoch: int) -> keras.callbacks.History:
            epoch, done = divmod(clock.step, self.per_epoch)
            return keras.Model.fit(
                model, _feed(batches, clock.step, clock.progress_at),
                initial_epoch=epoch, epochs=last_epoch, steps_per_epoch=self.per_epoch - done, **options,
            )  # fmt: skip

        history = keras.callbacks.History()
        if clock.step % self.per_epoch and clock.progress < until:  # Keras's epochs all have one length
            history = fit(clock.step // self.per_epoch + 1)
        if clock.progress < until:
            history = fit(epochs)
        return history

    def validate(self, epoch: int, logs: Logs) -> None:
        """Add the average's figures to the `logs` of `epoch`, counted from 1, and keep it if it is the best so far."""
        every = self.validation_freq
        due = epoch % every == 0 if isinstance(every, int) else epoch in every
        if self.val_data is None or not (due and self.epoch_is_over) or self._just_validated():
            return
        with distributed(None):  # each process scores all, so that none waits long for the others
            assign_weights(self.scored, self.average.weights)
            logs.update(validate(self.scored, self.val_data))
        # Finite weights can still be so large that the outputs overflow.
        if not all(logs.get(key, 0) < DIVERGED for key in ("loss", "val_loss")):
            raise TrainingError(
                "Training stopped: the validation loss shows that it has diverged. No model was saved from this epoch. "
                "Train again with a lower learning rate."
            )
        store_threshold(self.scored, logs)
        seen = {"pictures": self.clock.step * self.batch_size, "minutes": self.clock.elapsed / 60}
        self.history.append({"epoch": epoch, **seen, **logs})
        if best_epoch(self.history) is self.history[-1]:
            self.best = self.average.weights

    def _just_validated(self) -> bool:
        """An epoch of a few images is shorter than its validation, which would multiply a timed run's length."""
        clock = self.clock
        if clock.steps or clock.progress >= 1 or not self.history:
            return False
        gap = min(VALIDATION_GAP, VALIDATION_GAP_SHARE * clock.seconds)
        return clock.elapsed - 60 * self.history[-1]["minutes"] < gap


class _Validation(keras.callbacks.Callback):
    def __init__(self, trainer: Trainer, schedule: Schedule) -> None:
        super().__init__()
        self.trainer, self.schedule = trainer, schedule

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.trainer.validate(epoch + 1, logs)
        if MONITOR in logs:
            self.schedule.count_from_now()


class _ShowAverage(keras.callbacks.Callback):
    """Between epochs the model holds the average, and at the end the trainer's result."""

    def __init__(self, trainer: Trainer) -> None:
        super().__init__()
        self.trainer = trainer
        self.set_aside: Weights = {}

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        if self.set_aside:
            assign_weights(self.model, self.set_aside)

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        self.set_aside = read_weights(self.model)
        assign_weights(self.model, self.trainer.average.weights)
        store_threshold(self.model, logs or {})

    def on_train_end(self, logs: Logs | None = None) -> None:
        self.trainer.give_result(self.model)


def store_threshold(model: keras.Model, logs: Logs) -> None:
    """With the validation figures. What it stored before was of other weights."""
    figures = {key.removeprefix("val_"): logs[key] for key in ("val_map", MONITOR) if key in logs}
    metadata = replace(model.spec.metadata, score=logs.get(THRESHOLD), validation=figures)
    model.spec = replace(model.spec, metadata=metadata)


def _feed(batches: Batches, first_step: int, progress_at: Callable[[int], float]) -> Any:
    """What Keras's `fit` reads. From a generator it would take the first two batches' shape for that of all."""
    stream = batches.stream(first_step, progress_at)
    if not ON_TENSORFLOW:
        return stream
    import tensorflow as tf

    width, height = batches.sizes[0] if len(batches.sizes) == 1 else (None, None)

    def next_batch(_: Any) -> tuple[Any, Any]:
        pixels, targets = tf.numpy_function(lambda: next(stream), [], (tf.uint8, tf.float32))
        pixels = tf.ensure_shape(pixels, (batches.size, height, width, 3))
        return pixels, tf.ensure_shape(targets, (batches.size, batches.rows, 5))

    dataset = tf.data.Dataset.counter().map(next_batch)  # `from_generator` logs a traceback when it is collected
    options = tf.data.Options()
    options.autotune.enabled = False  # or collecting it halts the whole program, for up to a minute
    return dataset.with_options(options)
