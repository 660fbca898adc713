"""A detector for one camera with no box drawn by hand: `label`, `train` and `export` at their defaults, as in the docs.

They get the first two thirds of each MOTChallenge SEQUENCE as a video. Person AP is on the last third, in int8 and
against the sequence's own ground truth. Prints JSON, and keeps the fitted file as OUT/NAME/int8.tflite.
"""

import json
import subprocess
import sys
from pathlib import Path

import click
from loopback import write_clip
from mot import read_sequence

import lmsdet

MINUTES = 5


def run(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "lmsdet", *map(str, arguments)], check=True, stdout=sys.stderr)


def accuracy(model: str | Path, data: lmsdet.Dataset) -> dict[str, float]:
    """The first stops at 0.909 while a single person is missed."""
    protocols = {"ap50": "voc07", "ap50_95": "coco"}
    return {key: round(lmsdet.evaluate(model, data, protocol=name).map, 3) for key, name in protocols.items()}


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
        before, after = accuracy("lms-fast", unseen), accuracy(fitted, unseen)
        frames = len(lmsdet.read_dataset(labelled))
        click.echo(json.dumps({"sequence": path.name, "labelled_frames": frames, "before": before, "after": after}))


if __name__ == "__main__":
    main()
