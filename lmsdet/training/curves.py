"""A run's history as a plot."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lmsdet.core.writing import any_file, replacing
from lmsdet.training.validation import MONITOR, Logs, best_epoch

PANELS = {
    "Loss": {"loss": "training", "val_loss": "validation"},
    "Validation mAP": {"val_map": "IoU 0.5", MONITOR: "IoU 0.5 to 0.95"},
}


def plot_curves(history: list[Logs], path: Path) -> None:
    figure = Figure((9, 3.4), layout="constrained")
    for axes, (title, curves) in zip(figure.subplots(1, 2), PANELS.items(), strict=True):
        for key, name in curves.items():
            logged = [logs for logs in history if key in logs]
            axes.plot([logs["epoch"] for logs in logged], [logs[key] for logs in logged], ".-", label=name)
        axes.axvline(best_epoch(history)["epoch"], color="grey", linestyle=":", label="best.keras")
        axes.set(title=title, xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(alpha=0.3)
        axes.legend()
    with replacing(path, any_file) as scratch:
        figure.savefig(scratch, dpi=110)
