"""What pruning gives back: the model, and the figures of each round as a table and a plot."""

from dataclasses import dataclass

from lmsdet.core.files import StrPath
from lmsdet.core.writing import any_file, replacing
from lmsdet.model import DetectionModel


@dataclass(frozen=True)
class Round:
    """Round 0 is the unpruned model. `mib` and `ms` are its int8 file's, on one thread; None without TensorFlow."""

    round: int
    val_map: float
    parameters: int
    mib: float | None
    ms: float | None
    epochs: float  # of fine-tuning, in this round
    accepted: bool


@dataclass(frozen=True, repr=False)
class Pruned:
    """`model` is the last one within the allowed drop, which is the unpruned one if no round was."""

    model: DetectionModel
    rounds: list[Round]
    reason: str  # why it stopped

    @property
    def chosen(self) -> Round:
        return [row for row in self.rounds if row.accepted][-1]

    def __repr__(self) -> str:
        lines = ["round  val mAP  parameters  int8 MiB  int8 ms  epochs"]
        for row in self.rounds:
            mib, ms = ("-" if value is None else f"{value:.2f}" for value in (row.mib, row.ms))
            mark = "  chosen" if row is self.chosen else "" if row.accepted else "  rejected"
            cost = f"{row.parameters:12,}{mib:>10}{ms:>9}"
            lines.append(f"{row.round:5}{100 * row.val_map:9.1f}{cost}{round(row.epochs, 2):8g}{mark}")
        outcome = "" if self.chosen.round else " No round was accepted, so the model is the unpruned one."
        return "\n".join([*lines, f"Stopped: {self.reason}.{outcome}"])

    def plot(self, path: StrPath) -> None:
        """Save mAP, size and time by round as an image."""
        from matplotlib.figure import Figure

        panels = {
            "Validation mAP": [100 * row.val_map for row in self.rounds],
            "Parameters, millions": [row.parameters / 1e6 for row in self.rounds],
            "int8 time on one thread, ms": [row.ms for row in self.rounds],
        }
        figure = Figure(figsize=(10, 3.2), layout="constrained")
        for axes, (title, values) in zip(figure.subplots(1, 3), panels.items(), strict=True):
            axes.plot(values, "o-")
            axes.axvline(self.chosen.round, color="grey", linestyle=":", label="chosen")
            axes.set(title=title, xlabel="round", xticks=range(len(self.rounds)))
            axes.set_ylim(bottom=None if "mAP" in title else 0)
        axes.legend()
        with replacing(path, any_file) as scratch:
            figure.savefig(scratch, dpi=120)
