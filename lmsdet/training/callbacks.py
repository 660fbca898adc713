"""The callbacks that every run has: the schedule, the weights' average, and a guard against divergence."""

import math
import time
from dataclasses import dataclass

import keras
import numpy as np

from lmsdet.core.errors import TrainingError
from lmsdet.training.averaging import STEPS_APART, WeightAverage, read_weights
from lmsdet.training.distributed import Cluster
from lmsdet.training.recipe import RecipeAdam, schedule
from lmsdet.training.validation import Logs

LONGEST_STEP = 120.0  # seconds; a longer gap is a machine that slept, and is not charged to a run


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
    """Winds the clock, sets the recipe's schedule by it, and ends the fit at `until` of the run."""

    def __init__(self, clock: Clock, until: float = math.inf, cluster: Cluster | None = None) -> None:
        super().__init__()
        self.clock, self.until, self.cluster, self.last = clock, until, cluster or Cluster(), time.monotonic()

    def count_from_now(self) -> None:
        """The time since the last step is not charged to the run."""
        self.last = time.monotonic()

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self.count_from_now()

    def on_train_batch_begin(self, batch: int, logs: Logs | None = None) -> None:
        if isinstance(self.model.optimizer, RecipeAdam):
            self.model.optimizer.schedule.assign(schedule(self.clock.step, self.clock.progress))

    def on_train_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        now = time.monotonic()
        self.clock.step += 1
        self.clock.elapsed += self.cluster.gather(min(now - self.last, LONGEST_STEP))[0]  # all must stop at one step
        self.last = now
        if self.clock.progress >= self.until:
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


class Averaging(keras.callbacks.Callback):
    """Keeps `average` up to date."""

    def __init__(self, average: WeightAverage) -> None:
        super().__init__()
        self.average = average

    def on_train_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        self.average.steps += 1
        if self.average.steps % STEPS_APART == 0:
            self.average.update(read_weights(self.model))

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        self.average.update(read_weights(self.model))
