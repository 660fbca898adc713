"""Puts a finished run into the zoo: float16 weights, the int8 file, and on its card the figures of those files.

Where the card's `precision` is `float`, the int8 file is scored and not kept.

RUN is the folder that the model's recipe wrote, DATA the set to calibrate on, and TEST the set to score on.
"""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click
import uses

import lmsdet
from lmsdet.core.cards import read_card
from lmsdet.training.validation import MONITOR

READERS = {"rail-intrusion": uses.read_railway, "driver-phone": uses.read_drivers}


def training_spent(run: Path, before: Mapping[str, Any]) -> dict[str, float]:
    """`before`, and each stage up to its best epoch. A recipe keeps its earlier stages in folders inside its last."""
    histories = [json.loads(path.read_text()) for path in run.rglob("history.json")]
    bests = [max(reversed(history), key=lambda logs: logs[MONITOR]) for history in histories]
    return {
        "pictures_seen": before.get("pictures_seen", 0) + sum(best["pictures"] for best in bests),
        "hours": round(before.get("hours", 0) + sum(best["minutes"] for best in bests) / 60, 1),
    }


def rounded(value: Any) -> Any:
    return json.loads(json.dumps(value), parse_float=lambda text: round(float(text), 4))


@click.command(help=__doc__)
@click.argument("name")
@click.argument("run", type=Path)
@click.argument("data")
@click.argument("test")
@click.option("--continued", is_flag=True, help="RUN began from the shipped weights: add to their images and hours.")
def main(name: str, run: Path, data: str, test: str, continued: bool) -> None:
    card, tested = read_card(name), READERS.get(name, lmsdet.read_dataset)(test)["test"]
    trained = lmsdet.load(run / "best.keras")
    trained.set_defaults(**lmsdet.zoo.load(name).spec.metadata.watch)
    lmsdet.zoo.write_weights(trained, card.weights)
    model = lmsdet.zoo.load(name)
    drivers = name == "driver-phone"
    dataset = uses.read_drivers(data) if drivers else lmsdet.read_dataset(data, classes=model.spec.classes)
    with tempfile.TemporaryDirectory() as scratch:
        files = {"float": Path(scratch, "float.tflite"), "int8": card.int8 or Path(scratch, "int8.tflite")}
        click.echo(lmsdet.export(model, files["float"]))
        click.echo(lmsdet.export(model, files["int8"], int8=dataset, measure=False))
        reports = {precision: lmsdet.evaluate(file, tested) for precision, file in files.items()}
    figures = {"data": card.facts["figures"]["data"], "protocol": "voc07", "pictures": len(tested)}
    figures |= {precision: {"map": report.map, "interval": report.interval} for precision, report in reports.items()}
    rows = reports[card.precision].classes
    figures[card.precision]["classes"] = {key: row.ap for key, row in rows.items() if row.ap is not None}
    if drivers:
        figures["int8"]["phone_or_none"] = uses.phone_or_none(files["int8"], uses.read_drivers(test))
    measured = {
        "classes": model.spec.classes,
        "size": model.spec.size,
        "objective": model.spec.objective,
        "parameters": model.count_params(),
        "training": card.facts["training"] | training_spent(run, card.facts["training"] if continued else {}),
        "recommended_score": model.spec.metadata.score,
        "figures": rounded(figures),
    }
    card.weights.with_name("card.json").write_text(json.dumps(card.facts | measured, indent=1) + "\n")
    click.echo(json.dumps(measured["figures"]))


if __name__ == "__main__":
    main()
