"""`lmsdet average`."""

from pathlib import Path

import click


@click.command(short_help="Average the weights of a model's stages or runs.")
@click.argument("models", nargs=-1, required=True)
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="A new .keras file.")
def command(models: tuple[str, ...], out: Path) -> None:
    """Write the mean of MODELS, which are .keras files or zoo names that were tuned from one model."""
    if out.exists():
        raise click.UsageError(f"{out} exists. Choose another name, or delete it.")
    import lmsdet

    lmsdet.average(*models).save(out)
    click.echo(f"Wrote {out}")
