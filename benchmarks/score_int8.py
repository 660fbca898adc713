"""Scores each of MODELS in int8, calibrated on DATA, on the images of TEST. Prints a line of JSON for each."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import click

import lmsdet
from lmsdet.cli.options import use_onednn


@click.command(help=__doc__)
@click.argument("data")
@click.argument("test")
@click.argument("models", nargs=-1, required=True)
@click.option("--every", default=1, help="Take one test image in so many.")
def main(data: str, test: str, models: Sequence[str], every: int) -> None:
    use_onednn()
    dataset, whole = lmsdet.read_dataset(data), lmsdet.read_dataset(test)["test"]
    tested = lmsdet.Dataset(whole.classes, {"test": list(whole)[::every]})
    for model in models:
        with tempfile.TemporaryDirectory() as scratch:
            file = lmsdet.export(model, Path(scratch, "m.tflite"), dataset, measure=False).path
            report = lmsdet.evaluate(file, tested)
        click.echo(
            json.dumps({"model": model, "pictures": len(tested), "map": report.map, "interval": report.interval})
        )


if __name__ == "__main__":
    main()
