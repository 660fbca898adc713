"""A report in words and tables, the same on the terminal and on the page."""

from lmsdet.data.table import Table, percent
from lmsdet.evaluation.protocols import PROTOCOLS
from lmsdet.evaluation.protocols.matches import Counts
from lmsdet.evaluation.protocols.ranking import CONFIDENCE
from lmsdet.evaluation.results import Results

COUNTS = ("correct", "mistaken", "missed", "false positives", "accuracy", "precision", "recall")


def headline(report: Results) -> list[str]:
    low, high = map(percent, report.interval)
    lines = [
        f"mAP {percent(report.map)} ({CONFIDENCE:.0%} interval {low} to {high}) on {report.images:,} images. "
        f"{PROTOCOLS[report.protocol].title}."
    ]
    if (best := report.recommended_score) is not None:
        counts = report.sweep[best]
        lines.append(
            f"Recommended score threshold: {best:.2f}, the best F1 "
            f"(precision {percent(counts.precision)}, recall {percent(counts.recall)})."
        )
    if report.unscored:
        lines.append(f"Not scored, as the model has no such class: {', '.join(report.unscored)}.")
    return lines


def tables(report: Results) -> list[Table]:
    counting = f"score {report.score:g} and up, IoU 0.5"
    by_class = [*((name, *result) for name, result in report.classes.items())]
    by_class.append(("(all)", report.map, report.details, report.counts))
    result = [
        Table(
            "AP by class, %",
            ["class", "AP", *report.details],
            [[name, *map(percent, [ap, *details.values()])] for name, ap, details, _ in by_class],
        ),
        Table(
            f"Outcomes by class ({counting})",
            ["class", "objects", *COUNTS],
            [[name, f"{counts.objects:,}", *_cells(counts)] for name, _, _, counts in by_class],
        ),
        Table(
            "Outcomes by score threshold",
            ["score", *COUNTS, "F1"],
            [[f"{score:.2f}", *_cells(counts), percent(counts.f1)] for score, counts in report.sweep.items()],
        ),
    ]
    if report.conditions:
        passes = {"unchanged": report, **report.conditions}
        rows = [[name, percent(each.map), *_cells(each.counts)] for name, each in passes.items()]
        result.append(Table(f"Synthetic conditions ({counting})", ["condition", "mAP", *COUNTS], rows))
    return result


def _cells(counts: Counts) -> list[str]:
    whole = (counts.correct, counts.mistaken, counts.missed, counts.false_alarms)
    return [*(f"{count:,}" for count in whole), *map(percent, (counts.accuracy, counts.precision, counts.recall))]
