"""A report's figures, as matplotlib `Figure`s. They use no window and no global state."""

import math

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from lmsdet.evaluation.results import Results

MAX_CLASSES = 30  # a figure shows the commonest; the tables hold them all
COLUMNS = 5
NAME_WIDTH = 24
INK = "#1f5fa8"


def precision_recall(report: Results) -> Figure:
    """A panel for each class at IoU 0.5, with a dot at the report's score threshold."""
    evaluation, labels = report.matcher.evaluation, _commonest(report)
    rankings = report.matcher.assignment.rankings(evaluation)
    columns, rows = min(len(labels), COLUMNS), math.ceil(len(labels) / COLUMNS)
    side = 2.0 if rows > 1 else min(10 / columns, 3.2)
    figure = Figure((side * columns + 0.3, side * rows + 0.3), layout="constrained")
    for place, label in enumerate(labels):
        recall, precision = (values[0] for values in rankings[label].curve(np.ones(report.images, int)))
        counts = report.classes[evaluation.classes[label]].counts
        axes = figure.add_subplot(rows, columns, place + 1, xlim=(0, 1.03), ylim=(0, 1.03))
        if len(recall):
            axes.stairs(precision, [0, *recall], fill=True, facecolor=f"{INK}22", edgecolor=INK, linewidth=1.2)
        if counts.recall is not None and counts.precision is not None:
            axes.plot(counts.recall, counts.precision, "o", color="#d1495b", clip_on=False)
        axes.set(xticks=(0, 0.5, 1), yticks=(0, 0.5, 1))
        axes.set_title(_short(evaluation.classes[label]), fontsize=10, parse_math=False)
    figure.supxlabel("recall")
    figure.supylabel("precision")
    return figure


def confusion(report: Results) -> Figure:
    """Counts, shaded by their share of the row."""
    labels = [*_commonest(report, with_objects=False), -1]
    names = [_short(report.matcher.evaluation.classes[label]) for label in labels[:-1]]
    counts = report.matcher.confusion(report.score)[np.ix_(labels, labels)]
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    figure = Figure((2.8 + 0.38 * len(labels),) * 2, layout="constrained")
    axes = figure.add_subplot(xlabel="found as", ylabel="labelled as")
    axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.6, 0, 1))
    axes.set_xticks(range(len(labels)), [*names, "(missed)"], rotation=90, parse_math=False)
    axes.set_yticks(range(len(labels)), [*names, "(false positive)"], parse_math=False)
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.45 else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", fontsize=8, color=colour)
    return figure


def _commonest(report: Results, with_objects: bool = True) -> list[int]:
    """The labels to draw, in the dataset's order."""
    counts = {name: result.counts for name, result in report.classes.items()}
    shown = [name for name, each in counts.items() if each.objects or (each.detections and not with_objects)]
    chosen = set(sorted(shown, key=lambda name: -counts[name].objects)[:MAX_CLASSES])
    return [label for label, name in enumerate(report.matcher.evaluation.classes) if name in chosen]


def _short(name: str) -> str:
    return name if len(name) <= NAME_WIDTH else f"{name[: NAME_WIDTH - 1]}\N{HORIZONTAL ELLIPSIS}"
