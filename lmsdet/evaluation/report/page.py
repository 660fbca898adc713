"""A report as one self-contained HTML page, and as JSON."""

import base64
import io
import json
import warnings
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import jinja2
import matplotlib
import numpy as np
from matplotlib.figure import Figure

from lmsdet.core.drawing import class_colour
from lmsdet.core.writing import check_outputs, write_file
from lmsdet.data.problems import printable
from lmsdet.data.thumbnails import thumbnail
from lmsdet.evaluation.report import plots
from lmsdet.evaluation.report.tables import headline, tables
from lmsdet.evaluation.results import Results

# Near the start of every release's two files:
SIGNS = (b'{\n "protocol": "', b"default-src 'none'; img-src data:; style-src 'unsafe-inline'")
WORST = 12
IMAGE_SIZE = (520, 520)
PROBLEMS_SHOWN = 200
COLOURS = {"missed": 0, "mistaken": 1, "false positive": 3, "correct": 2}  # labels drawn yellow, violet, red and green


def write_report(report: Results, folder: Path, title: str) -> Path:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    template = environment.from_string(files("lmsdet.evaluation.report").joinpath("page.html").read_text("utf-8"))
    page = template.render(
        title=printable(title),
        report=report,
        headline=headline(report),
        tables=tables(report),
        curves=_svg(plots.precision_recall(report)),
        confusion=_svg(plots.confusion(report)),
        most_classes=plots.MAX_CLASSES,
        most_problems=PROBLEMS_SHOWN,
        worst=list(_worst(report)),
        key={name: class_colour(label) for name, label in COLOURS.items()},
    )
    texts = {folder / "report.json": json.dumps(report.to_dict(), indent=1), folder / "report.html": page}
    check_outputs(texts, _is_report)
    for path, text in texts.items():
        write_file(path, text, _is_report)
    return folder / "report.html"


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(1000)
    return any(sign in start for sign in SIGNS)


def _worst(report: Results) -> Iterator[dict[str, str]]:
    """The images with the most errors. A wrong box is captioned, and drawn over the correct ones."""
    evaluation, matches = report.matcher.evaluation, report.matcher.matches(report.score)
    groups = {
        "missed": evaluation.truth.take(matches.missed),
        "mistaken": evaluation.found.take(matches.mistakes),
        "false positive": evaluation.found.take(matches.false_alarms),
        "correct": evaluation.found.take(matches.correct),
    }
    wrong = np.concatenate([boxes.images for kind, boxes in groups.items() if kind != "correct"])
    places, errors = np.unique(wrong, return_counts=True)
    for place in places[np.argsort(-errors, kind="stable")[:WORST]]:
        own = {kind: boxes.take(boxes.images == place) for kind, boxes in groups.items()}
        rows = [(kind, evaluation.classes[label]) for kind, boxes in own.items() for label in boxes.labels]
        first = {row: rows.index(row) for row in set(rows)}  # a caption for each kind and class keeps crowds legible
        drawn = thumbnail(
            evaluation.samples[place],
            IMAGE_SIZE,
            np.concatenate([boxes.corners for boxes in own.values()]),
            np.array([COLOURS[kind] for kind, _ in rows]),
            [row[1] if first[row] == index else "" for index, row in enumerate(rows)],
        )
        drawn.save(encoded := io.BytesIO(), "JPEG", quality=85)
        yield {
            "name": printable(evaluation.samples[place].path.name),
            "counts": ", ".join(f"{kind}: {len(boxes.labels)}" for kind, boxes in own.items() if len(boxes.labels)),
            "source": _inline("image/jpeg", encoded),
        }


def _svg(figure: Figure) -> str:
    """Text is left to the browser, which has fonts for every script."""
    with warnings.catch_warnings(), matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "lmsdet"}):
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(encoded := io.BytesIO(), format="svg", metadata={"Date": None})
    return _inline("image/svg+xml", encoded)


def _inline(kind: str, content: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
