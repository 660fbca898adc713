"""`lmsdet prune`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from lmsdet.cli import options
from lmsdet.cli.data_options import Read, dataset_options


@click.command(short_help="Make a model smaller and faster.")
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@options.run_folder
@click.option("--max-drop", type=float, default=0.01, help="The validation mAP that may be lost; 0.01 is one point.")
@click.option("--ratio", type=float, help="Drop this share of every layer in a round.  [default: layers by evaluation]")
@click.option("--max-rounds", type=click.IntRange(1), default=6)
@click.option("--epochs", type=click.IntRange(1), default=5, help="Of fine-tuning in each round.")
@click.option("--minutes", type=options.POSITIVE, help="Of fine-tuning in each round, instead of --epochs.")
@options.batch_size
@options.mixed_precision
@click.option("--max-mib", type=options.POSITIVE, help="Stop once the int8 file is this small.")
@click.option("--max-ms", type=options.POSITIVE, help="Stop once it is this fast, on one thread of this machine.")
@dataset_options
@options.as_json
def command(
    model: str,
    data: tuple[str, ...],
    out: Path,
    read: Read,
    as_json: bool,
    **plan: Any,
) -> None:
    """Prune MODEL in rounds, fine-tuning it on DATA, and keep the result as OUT/best.keras.

    Run the same command again to resume.
    """
    options.use_onednn()
    import lmsdet

    dataset = read(*data)
    with options.keras_progress() as verbose:
        result = lmsdet.prune(model, dataset["train"], dataset["val"], out=out, verbose=verbose, **plan)
    path, rounds = str(out / "best.keras"), list(map(asdict, result.rounds))
    facts = {"model": path, "chosen": result.chosen.round, "reason": result.reason, "rounds": rounds}
    click.echo(json.dumps(facts) if as_json else f"{result}\nWrote {path}")
