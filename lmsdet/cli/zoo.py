"""`lmsdet zoo`."""

import json

import click

from lmsdet.cli import options
from lmsdet.core.cards import read_card, zoo_names


@click.command(short_help="List the trained models.")
@click.argument("name", required=False)
@options.as_json
def command(name: str | None, as_json: bool) -> None:
    """List the trained models, or show the whole card of the one called NAME."""
    cards = [read_card(each) for each in ([name] if name else zoo_names())]
    if name or as_json:
        facts = [{"name": card.name, **card.facts} for card in cards]
        click.echo(json.dumps(facts[0] if name else facts, indent=None if as_json else 2))
        return
    click.echo(f"{'name':17}{'input':>8}{'classes':>9}{'runs in':>9}{'MiB':>6}{'mAP':>6}  tested on")
    for card in cards:
        size, figures = "x".join(map(str, card.facts["size"])), card.facts["figures"]
        mib = (card.int8 or card.weights).stat().st_size / 2**20
        click.echo(
            f"{card.name:17}{size:>8}{len(card.facts['classes']):9}{card.precision:>9}{mib:6.1f}"
            f"{100 * figures[card.precision]['map']:6.1f}  {figures['data']}"
        )
