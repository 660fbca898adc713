"""A training run in a folder: killed at any moment, it goes on from its last checkpoint."""

import json
import logging
import math
import time
import zlib
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path

import keras

from lmsdet.core.claims import check_same_run, claiming
from lmsdet.core.errors import TrainingError
from lmsdet.core.files import StrPath, opening_model
from lmsdet.core.sizes import as_size, rounded_up
from lmsdet.core.writing import any_file, check_outputs, no_file, write_file
from lmsdet.data.dataset import Dataset
from lmsdet.data.reading import DatasetLike, as_dataset
from lmsdet.training.averaging import read_weights
from lmsdet.training.callbacks import all_finite
from lmsdet.training.checkpoint import read_average, read_state, restore, write_checkpoint
from lmsdet.training.choices import choose_epochs, set_input, suit_input
from lmsdet.training.curves import plot_curves
from lmsdet.training.distributed import Cluster, distributed, precision
from lmsdet.training.recipe import Recipe, default_choices, following, settle
from lmsdet.training.trainer import Trainer
from lmsdet.training.validation import MONITOR, Logs, best_epoch, validate

CHECKPOINT, BEST, HISTORY, CURVES = "checkpoint.npz", "best.keras", "history.json", "curves.png"
DERIVED = ("anchors", "first_widths", "keep_shape", "metadata")  # fields of a spec that follow from other settings
CHECKPOINT_SECONDS = 60
PLOT_SECONDS = 30  # a plot takes as long as a small dataset's epoch

log = logging.getLogger("lmsdet")


def train(
    model: keras.Model, train_data: DatasetLike, val_data: DatasetLike, out: StrPath, *,
    epochs: int | None = None, minutes: float | None = None, recipe: Recipe | None = None,
    start_size: tuple[int, int] | None = None, start_share: float = 0.6, mixed_precision: bool | None = None,
    may_tile: bool = True, verbose: int = 1,
) -> list[Logs]:  # fmt: skip
    """Train for `epochs` or `minutes`, keeping the best model as `out/best.keras`. Returns each validation's logs.

    With neither, the length suits the dataset. So does the input of a zoo model that was given no size, with tiles
    where they are needed and `may_tile`.

    `model` ends with the best weights too. Call it again to resume; only the length may change. The first
    `start_share` of the run sees images at `start_size`, if one is given, and so sees more of them in the same time.
    On JAX the run is shared among all devices, and `mixed_precision` is on by default where they have bfloat16.
    """
    if (epochs is not None and minutes is not None) or not all(n is None or n > 0 for n in (epochs, minutes)):
        raise TrainingError("Give the run's length as either epochs or minutes, above 0.")
    if not 0 <= start_share < 1:
        raise TrainingError(f"start_share is {start_share}. Give a share of the run, from 0 to below 1.")
    train_data, val_data = as_dataset(train_data, "train"), as_dataset(val_data, "val")
    cluster, checkpoint = Cluster.find(), Path(out, CHECKPOINT)
    verbose = 0 if cluster.rank else verbose
    if checkpoint.exists():
        choices = default_choices(model, train_data, cluster.devices) | read_state(checkpoint)["settings"]
        if model.size_is_open and rounded_up(size := as_size(choices["size"]), model.spec.size) == size:
            set_input(model, size, choices["tile"] and as_size(choices["tile"]))
    else:
        suit_input(model, train_data, verbose, tiles=may_tile)
        choices = default_choices(model, train_data, cluster.devices)
    trainer = Trainer(model, train_data, val_data, settle(recipe, choices), cluster, verbose=verbose)
    trainer.clock.seconds = 60 * (minutes or 0)
    trainer.clock.steps = None if minutes else (epochs or choose_epochs(len(train_data), verbose)) * trainer.per_epoch
    run = _Run(model, trainer, val_data, Path(out), start_size)
    mixed = cluster.has_bfloat16 if mixed_precision is None else mixed_precision
    with nullcontext() if cluster.rank else claiming(run.folder):
        run.resume()
        if cluster.processes > 1:
            run.check_cluster()
        if start_size and trainer.clock.progress < start_share:
            run.advance(start_size, start_share, mixed)
        if trainer.clock.progress < 1:
            run.advance(model.spec.size, 1.0, mixed)
        run.plot()
    if trainer.result:
        trainer.give_result(model)
    return trainer.history


class _Run(keras.callbacks.Callback):
    """Keeps a trainer's state in a folder. Of a cluster, process 0 alone writes."""

    def __init__(
        self, target: keras.Model, trainer: Trainer, val_data: Dataset, folder: Path, start_size: tuple[int, int] | None
    ) -> None:
        super().__init__()
        self.target, self.trainer, self.val_data = target, trainer, val_data
        self.cluster, self.clock = trainer.cluster, trainer.clock
        self.folder, self.checkpoint = folder, folder / CHECKPOINT
        spec = {key: value for key, value in asdict(target.spec).items() if key not in DERIVED}
        images: dict[str, int | str] = {
            "training_pictures": len(trainer.train_data),
            "validation_pictures": len(val_data),
        }
        images |= {"dataset": trainer.train_data.fingerprint() + val_data.fingerprint()}
        self.settings = json.loads(json.dumps({**spec, **asdict(trainer.recipe), **images, "start_size": start_size}))
        self.saved_at, self.plotted_at = time.monotonic(), -math.inf

    def resume(self) -> None:
        trainer, best = self.trainer, self.folder / BEST
        if not self.checkpoint.exists():
            if best.exists():
                raise TrainingError(f"{self.folder} holds a {BEST} but no run to resume. Choose another folder.")
            check_outputs([self.folder / HISTORY, self.folder / CURVES], no_file)
            return
        state = read_state(self.checkpoint)
        check_same_run(self.folder, state["settings"], self.settings)
        self.clock.step, self.clock.elapsed = state["step"], state["elapsed"]
        trainer.history, trainer.average = state["history"], read_average(self.checkpoint)
        if trainer.history and best.exists():
            with opening_model(best):
                trainer.scored.load_weights(best)
            trainer.best = read_weights(trainer.scored)
        if trainer.history and MONITOR not in best_epoch(trainer.history):  # format 1 chose by `val_map`
            chosen = max(reversed(trainer.history), key=lambda logs: logs["val_map"])
            chosen[MONITOR] = validate(trainer.scored, self.val_data)[MONITOR]
        log.info("Resuming at step %d, %.0f%% of the run.", self.clock.step, 100 * min(self.clock.progress, 1))

    def check_cluster(self) -> None:
        start = json.dumps([self.settings, asdict(self.clock), self.target.fingerprint()])
        if len(set(self.cluster.gather(zlib.crc32(start.encode())))) > 1:
            raise TrainingError(
                "The processes differ in their model, settings or progress. "
                f"Give each the same command and data, and let all see the same folder {self.folder}."
            )

    def advance(self, size: tuple[int, int], until: float, mixed: bool) -> None:
        """Train up to `until` of the run, on a copy of the target if that needs another size, precision or layout."""
        distribution, model = self.cluster.distribution(), self.target
        with distributed(distribution):
            if distribution or mixed or size != model.spec.size:
                with precision(mixed):
                    model = model.adapted(size=size)
                for layer in model.layers:
                    layer.trainable = not layer.weights or self.target.get_layer(layer.name).trainable
            with following(model, self.trainer.recipe):
                if self.clock.step:
                    restore(self.checkpoint, model)
                self.trainer.advance(model, until, saver=self)
        self.cluster.gather(0)  # nobody goes on before the checkpoint is written

    def on_train_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        # An epoch's last step is saved with its validation, so that a kill between the two can't skip that.
        due = time.monotonic() - self.saved_at > CHECKPOINT_SECONDS and not self.trainer.epoch_is_over
        if due and all_finite(self.model):
            self._save()

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        history, validated = self.trainer.history, MONITOR in (logs or {})
        if not (validated or self.model.stop_training):
            return
        if validated and not self.cluster.rank:
            if best_epoch(history) is history[-1]:
                self.trainer.scored.save(self.folder / BEST)
            write_file(self.folder / HISTORY, json.dumps(history, indent=1), any_file)
        self._save()
        if time.monotonic() - self.plotted_at > PLOT_SECONDS:
            self.plot()

    def plot(self) -> None:
        if self.trainer.history and not self.cluster.rank:
            plot_curves(self.trainer.history, self.folder / CURVES)
        self.plotted_at = time.monotonic()

    def _save(self) -> None:
        progress = {"step": self.clock.step, "elapsed": self.clock.elapsed, "history": self.trainer.history}
        if not self.cluster.rank:
            write_checkpoint(self.checkpoint, self.model, self.trainer.average, {"settings": self.settings, **progress})
        self.saved_at = time.monotonic()
