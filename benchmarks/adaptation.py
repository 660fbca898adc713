"""A detector for one camera with no box drawn by hand: `label`, `train` and `export` at their defaults, as in the docs.

They get the first two thirds of each MOTChallenge SEQUENCE as a video. Person AP is on the last third, in int8 and
against the sequence's own ground truth. Prints JSON, and keeps int8.tflite and the plot precision.png in OUT/NAME.
"""

import json
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
from loopback import write_clip
from matplotlib.figure import Figure
from mot import read_sequence
from uses import detections

import lmsdet
from lmsdet.evaluation import score_detections
from lmsdet.evaluation.protocols.evaluation import Evaluation
from lmsdet.evaluation.protocols.voc import match

MINUTES = 5
Found = list[lmsdet.Detections]


def run(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "lmsdet", *map(str, arguments)], check=True, stdout=sys.stderr)


def accuracy(found: Found, data: lmsdet.Dataset) -> dict[str, float]:
    """The first stops at 0.909 while a single person is missed."""
    protocols = {"ap50": "voc07", "ap50_95": "coco"}
    return {key: round(score_detections(data, found, name).map, 3) for key, name in protocols.items()}


def recall_and_precision(found: Found, data: lmsdet.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """In percent."""
    evaluation = Evaluation(data, found)
    (people,) = match(evaluation).rankings(evaluation)
    (recall,), (precision,) = people.curve(np.ones(len(data)))
    return 100 * recall, 100 * precision


def plot(before: Found, after: Found, data: lmsdet.Dataset, title: str, path: Path) -> None:
    figure = Figure((5.6, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.plot(*recall_and_precision(before, data), color="tab:blue", label="before: lms-fast")
    axes.plot(*recall_and_precision(after, data), color="tab:green", label="after: fitted to this camera")
    axes.set(title=title, xlabel="Recall, %", ylabel="Precision, %", xlim=(0, 100), ylim=(0, 102))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    figure.savefig(path, dpi=100)


@click.command(help=__doc__)
@click.argument("sequences", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--out", default="runs/adaptation", type=Path)
def main(sequences: list[Path], out: Path) -> None:
    for path in sequences:
        sequence, folder = read_sequence(path), out / path.name
        seen, unseen = sequence.parts()
        labelled, fitted = folder / "labelled", folder / "int8.tflite"
        folder.mkdir(parents=True, exist_ok=True)
        clip = write_clip(folder / "clip.mp4", (sample.read().pixels for sample in seen), round(sequence.rate))
        run("label", clip, "--classes", "person", "--out", labelled)
        run("train", labelled, "--out", folder / "run", "--minutes", MINUTES)
        run("export", folder / "run/best.keras", fitted, "--int8", labelled)
        before, after = detections("lms-fast", unseen), detections(fitted, unseen)
        plot(before, after, unseen, f"People on {path.name}, last third", folder / "precision.png")
        frames = len(lmsdet.read_dataset(labelled))
        figures = {"before": accuracy(before, unseen), "after": accuracy(after, unseen)}
        click.echo(json.dumps({"sequence": path.name, "labelled_frames": frames, **figures}))


if __name__ == "__main__":
    main()
