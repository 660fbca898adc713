"""Puts a finished run into the zoo: float16 weights, the int8 file, and on its card the figures of those files."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import lmsdet
from lmsdet.cli.data_options import Read, dataset_options
from lmsdet.core.cards import read_card


@click.command(help=__doc__)
@click.argument("name")
@click.argument("run", type=Path)
@click.argument("data")
@click.argument("test")
@click.option("--split", "splits", multiple=True, default=["test"], help="Of TEST. May be repeated.")
@dataset_options
def main(name: str, run: Path, data: str, test: str, splits: Sequence[str], read: Read) -> None:
    card, dataset, whole = read_card(name), read(data), read(test)
    tested = lmsdet.Dataset(whole.classes, {split: whole.splits[split] for split in splits})
    lmsdet.zoo.write_weights(lmsdet.load(run / "best.keras"), card.weights)
    model = lmsdet.zoo.load(name)
    few = lmsdet.Dataset(dataset.classes, {"val": dataset.splits["val"][:50]})  # Keras is slow to score
    click.echo(lmsdet.export(model, card.int8, int8=dataset, data=few))
    with tempfile.TemporaryDirectory() as scratch:
        files = {"float": lmsdet.export(model, Path(scratch, "float.tflite")).path, "int8": card.int8}
        reports = {precision: lmsdet.evaluate(file, tested) for precision, file in files.items()}
    best = max(reversed(json.loads((run / "history.json").read_text())), key=lambda logs: logs["val_map"])
    measured: dict[str, Any] = {
        "classes": model.spec.classes,
        "size": model.spec.size,
        "objective": model.spec.objective,
        "parameters": model.count_params(),
        "training": {
            **card.facts["training"],
            "pictures_seen": best["pictures"],
            "hours": round(best["minutes"] / 60, 1),
        },
        "recommended_score": lmsdet.evaluate(card.int8, dataset["val"]).recommended_score,
        "figures": {"data": card.facts["figures"]["data"], "protocol": "voc07", "pictures": len(tested)},
    }
    for precision, report in reports.items():
        measured["figures"][precision] = {
            "map": round(report.map, 4),
            "interval": [round(v, 4) for v in report.interval],
        }
    measured["figures"]["int8"]["classes"] = {
        key: round(row.ap, 3) for key, row in reports["int8"].classes.items() if row.ap is not None
    }
    card.weights.with_name("card.json").write_text(json.dumps(card.facts | measured, indent=1) + "\n")
    click.echo(json.dumps(measured["figures"]))


if __name__ == "__main__":
    main()
