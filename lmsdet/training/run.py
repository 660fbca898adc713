"""A training run in a folder: killed at any moment, it goes on from its last checkpoint."""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import keras
from filelock import FileLock, Timeout

from lmsdet.core.errors import TrainingError
from lmsdet.core.files import StrPath, replacing
from lmsdet.data.dataset import Dataset
from lmsdet.training.batches import Batches
from lmsdet.training.callbacks import Clock, FiniteLoss, Logs, Schedule, all_finite, check_validation, validate
from lmsdet.training.checkpoint import read_state, restore, write_checkpoint
from lmsdet.training.recipe import Recipe, default_recipe, following

DEFAULT_EPOCHS = 20
CHECKPOINT_SECONDS = 60

log = logging.getLogger("lmsdet")


def train(
    model: keras.Model, train_data: Dataset, val_data: Dataset, out: StrPath, *,
    epochs: int | None = None, minutes: float | None = None, recipe: Recipe | None = None,
    start_size: tuple[int, int] | None = None, start_share: float = 0.6, verbose: int = 1,
) -> list[Logs]:  # fmt: skip
    """Train for `epochs` or `minutes`, keeping the best model as `out/best.keras`. Returns each epoch's logs.

    Call it again to resume; only the length may change. The first `start_share` of the run sees pictures at
    `start_size`, if one is given, and so sees more of them in the same time.
    """
    if (epochs is not None and minutes is not None) or not all(n is None or n > 0 for n in (epochs, minutes)):
        raise TrainingError("Give the run's length as either epochs or minutes, above 0.")
    if not 0 <= start_share < 1:
        raise TrainingError(f"start_share is {start_share}. Give a share of the run, from 0 to below 1.")
    run = _Run(model, train_data, val_data, Path(out), recipe or default_recipe(model), start_size, verbose)
    run.clock.seconds = 60 * (minutes or 0)
    run.clock.steps = None if minutes else (epochs or DEFAULT_EPOCHS) * run.per_epoch
    with claiming(run.folder):
        run.resume()
        if start_size and run.clock.progress < start_share:
            run.advance(model.adapted(size=start_size), start_share)
        run.advance(model, 1.0)
    return run.history


@contextmanager
def claiming(folder: Path) -> Iterator[None]:
    """Make a run's folder and keep other runs out of it. The claim dies with the process."""
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise TrainingError(f"Another run is using {folder}. Wait for it, or choose another folder.") from error
    except OSError as error:
        raise TrainingError(f"{folder} can't be written: {error.strerror}. Choose another folder.") from error
    try:
        yield
    finally:
        lock.release()


class _Run(keras.callbacks.Callback):
    def __init__(
        self, target: keras.Model, train_data: Dataset, val_data: Dataset, folder: Path, recipe: Recipe,
        start_size: tuple[int, int] | None, verbose: int,
    ) -> None:  # fmt: skip
        super().__init__()
        self.plain = target.adapted()  # what is scored and saved: at full size, and with no optimiser
        self.train_data, self.val_data, self.recipe = train_data, val_data, recipe
        self.folder, self.checkpoint, self.verbose = folder, folder / "checkpoint.npz", verbose
        check_validation(target.spec, val_data)
        self.per_epoch = Batches(target.spec, train_data, recipe).per_epoch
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
        changed = [key for key, value in state["settings"].items() if self.settings.get(key) != value]
        if changed:
            raise TrainingError(
                f"{self.folder} holds a run that differs in: {', '.join(changed)}. "
                "Repeat that run's command to resume it, or choose another folder."
            )
        self.clock.step, self.clock.elapsed, self.history = state["step"], state["elapsed"], state["history"]
        log.info("Resuming at step %d, %.0f%% of the run.", self.clock.step, 100 * min(self.clock.progress, 1))

    def advance(self, model: keras.Model, until: float) -> None:
        """Train `model`, which is the target or its copy at the start size, up to `until` of the run."""
        batches = Batches(model.spec, self.train_data, self.recipe)
        with following(model, self.recipe):
            if self.checkpoint.exists():
                restore(self.checkpoint, model)
            while self.clock.progress < until:
                epoch, done = divmod(self.clock.step, self.per_epoch)
                model.fit(
                    batches.stream(self.clock.step, self.clock.progress_at), shuffle=False, verbose=self.verbose,
                    initial_epoch=epoch, epochs=epoch + 1, steps_per_epoch=self.per_epoch - done,
                    callbacks=[Schedule(self.clock, until), FiniteLoss(), self],
                )  # fmt: skip

    def on_train_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        # An epoch's last step is saved with its validation, so that a kill between the two can't skip that.
        due = time.monotonic() - self.saved_at > CHECKPOINT_SECONDS and not self._validation_due()
        if due and all_finite(self.model):
            self._save()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self._validation_due():
            for layer in self.model.layers:
                if layer.weights:
                    self.plain.get_layer(layer.name).set_weights(layer.get_weights())
            logs.update(validate(self.plain, self.val_data))
            if logs["val_map"] >= max((past["val_map"] for past in self.history), default=0):
                self.plain.save(self.folder / "best.keras")
            seen = {"pictures": self.clock.step * self.recipe.batch_size, "minutes": self.clock.elapsed / 60}
            self.history.append({"epoch": epoch + 1, **seen, **logs})
            with replacing(self.folder / "history.json") as scratch:
                scratch.write_text(json.dumps(self.history, indent=1))
        self._save()

    def _validation_due(self) -> bool:
        return self.clock.step % self.per_epoch == 0 or self.clock.progress >= 1

    def _save(self) -> None:
        progress = {"step": self.clock.step, "elapsed": self.clock.elapsed, "history": self.history}
        write_checkpoint(self.checkpoint, self.model, {"settings": self.settings, **progress})
        self.saved_at = time.monotonic()
