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
    click.echo(f"{'name':15}{'input':>9}{'classes':>9}{'int8 MiB':>10}{'int8 mAP':>10}  tested on")
    for card in cards:
        size, figures = "x".join(map(str, card.facts["size"])), card.facts["figures"]
        click.echo(
            f"{card.name:15}{size:>9}{len(card.facts['classes']):9}{card.int8.stat().st_size / 2**20:10.1f}"
            f"{100 * figures['int8']['map']:10.1f}  {figures['data']}"
        )
