"""A training run in a folder: killed at any moment, it goes on from its last checkpoint."""

import json
import logging
import time
import zlib
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import keras

from lmsdet.core.claims import check_same_run, claiming
from lmsdet.core.errors import TrainingError
from lmsdet.core.files import StrPath, replacing
from lmsdet.data.dataset import Dataset
from lmsdet.training.batches import Batches
from lmsdet.training.callbacks import Clock, FiniteLoss, Logs, Schedule, all_finite, check_validation, validate
from lmsdet.training.checkpoint import read_state, restore, write_checkpoint
from lmsdet.training.recipe import Recipe, default_choices, following, settle
from lmsdet.training.team import Team, distributed, precision

DEFAULT_EPOCHS = 20
CHECKPOINT = "checkpoint.npz"
CHECKPOINT_SECONDS = 60

log = logging.getLogger("lmsdet")


def train(
    model: keras.Model, train_data: Dataset, val_data: Dataset, out: StrPath, *,
    epochs: int | None = None, minutes: float | None = None, recipe: Recipe | None = None,
    start_size: tuple[int, int] | None = None, start_share: float = 0.6, mixed_precision: bool | None = None,
    verbose: int = 1,
) -> list[Logs]:  # fmt: skip
    """Train for `epochs` or `minutes`, keeping the best model as `out/best.keras`. Returns each epoch's logs.

    Call it again to resume; only the length may change. The first `start_share` of the run sees pictures at
    `start_size`, if one is given, and so sees more of them in the same time. On JAX the run is shared among
    all devices, and `mixed_precision` is on by default where they have bfloat16.
    """
    if (epochs is not None and minutes is not None) or not all(n is None or n > 0 for n in (epochs, minutes)):
        raise TrainingError("Give the run's length as either epochs or minutes, above 0.")
    if not 0 <= start_share < 1:
        raise TrainingError(f"start_share is {start_share}. Give a share of the run, from 0 to below 1.")
    team, checkpoint = Team.find(), Path(out, CHECKPOINT)
    choices = default_choices(model, len(train_data), team.devices)
    recipe = settle(recipe, read_state(checkpoint)["settings"] if checkpoint.exists() else choices)
    run = _Run(model, train_data, val_data, Path(out), recipe, start_size, team, 0 if team.rank else verbose)
    run.clock.seconds = 60 * (minutes or 0)
    run.clock.steps = None if minutes else (epochs or DEFAULT_EPOCHS) * run.per_epoch
    mixed = team.has_bfloat16 if mixed_precision is None else mixed_precision
    with nullcontext() if team.rank else claiming(run.folder):
        run.resume()
        if team.processes > 1:
            run.check_team()
        if start_size and run.clock.progress < start_share:
            run.advance(start_size, start_share, mixed)
        run.advance(model.spec.size, 1.0, mixed)
    return run.history


def _copy_weights(source: keras.Model, target: keras.Model) -> None:
    weights = target.named_weights
    for key, variable in source.named_weights.items():
        weights[key].assign(variable.numpy())


class _Run(keras.callbacks.Callback):
    def __init__(
        self, target: keras.Model, train_data: Dataset, val_data: Dataset, folder: Path, recipe: Recipe,
        start_size: tuple[int, int] | None, team: Team, verbose: int,
    ) -> None:  # fmt: skip
        super().__init__()
        self.target, self.team = target, team
        self.plain = target.adapted()  # what is scored and saved: at full size, on one device, with no optimiser
        self.train_data, self.val_data, self.recipe = train_data, val_data, recipe
        self.folder, self.checkpoint, self.verbose = folder, folder / CHECKPOINT, verbose
        check_validation(target.spec, val_data)
        batches = Batches(target.spec, train_data, recipe, team)
        self.per_epoch, self.batch_size = batches.per_epoch, batches.size
        spec = {key: value for key, value in asdict(target.spec).items() if key not in ("anchors", "first_widths")}
        pictures = {"training_pictures": len(train_data), "validation_pictures": len(val_data)}
        self.settings = json.loads(json.dumps({**spec, **asdict(recipe), **pictures, "start_size": start_size}))
        self.clock, self.saved_at = Clock(), time.monotonic()
        self.history: list[Logs] = []

    def resume(self) -> None:
        if not self.checkpoint.exists():
            if (self.folder / "best.keras").exists():
                raise TrainingError(f"{self.folder} holds a best.keras but no run to resume. Choose another folder.")
            return
        state = read_state(self.checkpoint)
        check_same_run(self.folder, state["settings"], self.settings)
        self.clock.step, self.clock.elapsed, self.history = state["step"], state["elapsed"], state["history"]
        log.info("Resuming at step %d, %.0f%% of the run.", self.clock.step, 100 * min(self.clock.progress, 1))

    def check_team(self) -> None:
        start = json.dumps([self.settings, asdict(self.clock), self.target.fingerprint()])
        if len(set(self.team.gather(zlib.crc32(start.encode())))) > 1:
            raise TrainingError(
                "The processes differ in their model, settings or progress. "
                f"Give each the same command and data, and let all see the same folder {self.folder}."
            )

    def advance(self, size: tuple[int, int], until: float, mixed: bool) -> None:
        """Train up to `until` of the run, on a copy of the target if that needs another size, precision or layout."""
        distribution, model = self.team.distribution(), self.target
        with distributed(distribution):
            if distribution or mixed or size != model.spec.size:
                with precision(mixed):
                    model = model.adapted(size=size)
                for layer in model.layers:
                    layer.trainable = not layer.weights or self.target.get_layer(layer.name).trainable
            batches = Batches(model.spec, self.train_data, self.recipe, self.team)
            with following(model, self.recipe):
                if self.clock.step:
                    restore(self.checkpoint, model)
                while self.clock.progress < until:
                    epoch, done = divmod(self.clock.step, self.per_epoch)
                    model.fit(
                        batches.stream(self.clock.step, self.clock.progress_at), shuffle=False, verbose=self.verbose,
                        initial_epoch=epoch, epochs=epoch + 1, steps_per_epoch=self.per_epoch - done,
                        callbacks=[Schedule(self.clock, until, self.team), FiniteLoss(), self],
                    )  # fmt: skip
        if model is not self.target:
            _copy_weights(model, self.target)
        self.team.gather(0)  # nobody goes on before the checkpoint is written

    def on_train_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        # An epoch's last step is saved with its validation, so that a kill between the two can't skip that.
        due = time.monotonic() - self.saved_at > CHECKPOINT_SECONDS and not self._validation_due()
        if due and all_finite(self.model):
            self._save()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self._validation_due():
            with distributed(None):  # each process scores all, so that none waits long for the others
                _copy_weights(self.model, self.plain)
                logs.update(validate(self.plain, self.val_data))
            best = logs["val_map"] >= max((past["val_map"] for past in self.history), default=0)
            seen = {"pictures": self.clock.step * self.batch_size, "minutes": self.clock.elapsed / 60}
            self.history.append({"epoch": epoch + 1, **seen, **logs})
            if not self.team.rank:
                if best:
                    self.plain.save(self.folder / "best.keras")
                with replacing(self.folder / "history.json") as scratch:
                    scratch.write_text(json.dumps(self.history, indent=1))
        self._save()

    def _validation_due(self) -> bool:
        return self.clock.step % self.per_epoch == 0 or self.clock.progress >= 1

    def _save(self) -> None:
        progress = {"step": self.clock.step, "elapsed": self.clock.elapsed, "history": self.history}
        if not self.team.rank:
            write_checkpoint(self.checkpoint, self.model, {"settings": self.settings, **progress})
        self.saved_at = time.monotonic()
