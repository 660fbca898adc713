"""The callbacks that every fit has: the schedule, validation, and a guard against a loss that is not finite."""

import math
import time
from collections.abc import Container
from dataclasses import dataclass
from itertools import islice
from typing import Any

import keras
import numpy as np

from lmsdet.core.errors import DatasetError, TrainingError
from lmsdet.core.images import to_input
from lmsdet.core.spec import ModelSpec
from lmsdet.core.threads import ahead
from lmsdet.data.augment import IGNORED, View
from lmsdet.data.damaged import unless_damaged
from lmsdet.data.dataset import Dataset, Sample
from lmsdet.evaluation import mean_average_precision
from lmsdet.runtime.decoder import SCORING_FLOOR, Decoder, Raw
from lmsdet.runtime.engines import KerasEngine
from lmsdet.runtime.pipeline import Pipeline
from lmsdet.training.batches import samples_for, stack
from lmsdet.training.losses import detection_loss
from lmsdet.training.recipe import RecipeAdam, pace
from lmsdet.training.team import Team

Logs = dict[str, Any]
LONGEST_STEP = 120.0  # seconds; a longer gap is a machine that slept, and is not charged to a run
VALIDATION_BATCH = 8


@dataclass
class Clock:
    """How far a run has come, out of `steps` or else `seconds`."""

    steps: int | None = None
    seconds: float = 0.0
    step: int = 0
    elapsed: float = 0.0

    def progress_at(self, step: int) -> float:
        return step / self.steps if self.steps else self.elapsed / self.seconds

    @property
    def progress(self) -> float:
        return self.progress_at(self.step)


class Schedule(keras.callbacks.Callback):
    """Winds the clock, sets the recipe's pace by it, and ends the fit at `until` of the run."""

    def __init__(self, clock: Clock, until: float = math.inf, team: Team | None = None) -> None:
        super().__init__()
        self.clock, self.until, self.team, self.last = clock, until, team or Team(), time.monotonic()

    def on_train_batch_begin(self, batch: int, logs: Logs | None = None) -> None:
        if isinstance(self.model.optimizer, RecipeAdam):
            self.model.optimizer.pace.assign(pace(self.clock.step, self.clock.progress))

    def on_train_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        now = time.monotonic()
        self.clock.step += 1
        self.clock.elapsed += self.team.gather(min(now - self.last, LONGEST_STEP))[0]  # all must stop at one step
        self.last = now
        # A fit at its last step is left to end: TensorFlow logs a traceback when it collects one that was stopped.
        if self.clock.progress >= self.until and batch + 1 < self.params["steps"]:
            self.model.stop_training = True


class FiniteLoss(keras.callbacks.Callback):
    """Stops a run that has diverged, and puts back the weights that its last epoch began with."""

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self.sound = self.model.get_weights()

    def on_train_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        if logs and not math.isfinite(logs["loss"]):
            self._stop()

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        if not all_finite(self.model):  # the last step's update comes after its loss
            self._stop()

    def _stop(self) -> None:
        self.model.set_weights(self.sound)
        raise TrainingError(
            "Training stopped: the loss is no longer finite. The model and its checkpoints keep their last sound "
            "weights. Train again with a lower learning rate."
        )


def all_finite(model: keras.Model) -> bool:
    return all(np.isfinite(weights).all() for weights in model.get_weights())


def whole_view(sample: Sample, spec: ModelSpec) -> View:
    """A sample as detection sees it."""
    pixels = to_input(sample.read(spec.size).pixels, spec.size, spec.greyscale)
    boxes = np.concatenate([sample.boxes, sample.regions]) * np.tile(np.divide(spec.size, sample.size), 2)
    return View(pixels, boxes, np.concatenate([sample.labels, np.full(len(sample.regions), IGNORED)]))


def check_validation(spec: ModelSpec, dataset: Dataset) -> None:
    """An unusable set should fail now, not after the first epoch."""
    if all(sample.difficult.all() for sample in samples_for(spec, dataset)):
        raise DatasetError("The validation pictures hold no object to score. Give some that have boxes.")


def validate(model: keras.Model, dataset: Dataset) -> Logs:
    """`val_loss`, and `val_map` by VOC2007's rules from 0 to 1, in one pass."""
    spec, samples = model.spec, samples_for(model.spec, dataset)
    rows = max(len(sample.boxes) + len(sample.regions) for sample in samples) or 1
    views = ahead(lambda sample: unless_damaged(whole_view, sample, spec), samples, 1)
    readable = ((sample, view) for sample, view in zip(samples, views, strict=True) if view)
    engine, decode, seen, found, loss = KerasEngine(model), Decoder(spec), [], [], 0.0
    while group := list(islice(readable, VALIDATION_BATCH)):
        pixels, targets = stack([view for _, view in group], rows)
        outputs = engine.run_batch(pixels)
        loss += float(detection_loss(spec, targets, outputs)) * len(group)
        for (sample, _), offsets, logits in zip(group, outputs["offsets"], outputs["logits"], strict=True):
            seen.append(sample)
            found.append(decode((Raw(offsets), Raw(logits)), sample.size, SCORING_FLOOR))
    if spec.tile:  # the loss stays that of the whole frames
        found = list(Pipeline(engine).map(seen, SCORING_FLOOR, read=Sample.read))
    val_map = mean_average_precision(Dataset(spec.classes, {"val": seen}), found)
    return {"val_loss": loss / len(seen), "val_map": val_map}


class Validation(keras.callbacks.Callback):
    """Adds `val_loss` and `val_map` to the logs for the callbacks after it. `every` is Keras's `validation_freq`."""

    def __init__(self, spec: ModelSpec, dataset: Dataset, every: int | Container[int] = 1) -> None:
        super().__init__()
        check_validation(spec, dataset)
        self.dataset, self.every = dataset, every

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        due = (epoch + 1) % self.every == 0 if isinstance(self.every, int) else epoch + 1 in self.every
        if logs is not None and due:
            logs.update(validate(self.model, self.dataset))
