"""The progress display: a bar within an epoch, and a line after it."""

import keras
from tqdm.auto import tqdm

from lmsdet.training.callbacks import Clock
from lmsdet.training.validation import MONITOR, Logs


class Progress(keras.callbacks.Callback):
    """Counts by the run's clock, where Keras's own would count by its call of `fit`."""

    def __init__(self, clock: Clock, per_epoch: int, bar: bool) -> None:
        super().__init__()
        self.clock, self.per_epoch, self.with_bar = clock, per_epoch, bar

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        done, disable = self.clock.step % self.per_epoch, None if self.with_bar else True
        self.bar = tqdm(desc=self._title(epoch), total=self.per_epoch, initial=done, leave=False, disable=disable)

    def on_train_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        self.bar.set_postfix_str(_figures(logs), refresh=False)
        self.bar.update()

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        self.bar.close()
        is_over = self.clock.step % self.per_epoch == 0 or self.clock.progress >= 1
        if is_over and (self.clock.steps or MONITOR in (logs or {})):  # a timed run may have thousands of epochs
            print(f"{self._title(epoch)} - {_figures(logs)}", flush=True)

    def _title(self, epoch: int) -> str:
        if self.clock.steps:
            return f"Epoch {epoch + 1}/{self.clock.steps // self.per_epoch}"
        return f"Epoch {epoch + 1}, {self.clock.elapsed / 60:.1f} of {self.clock.seconds / 60:g} minutes"


def _figures(logs: Logs | None) -> str:
    return " - ".join(f"{name}: {value:.4f}" for name, value in (logs or {}).items() if isinstance(value, float))
