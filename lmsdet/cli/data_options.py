"""The options of the commands that read label sets."""

import logging
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from lmsdet.data import Dataset

Command = TypeVar("Command", bound=Callable[..., Any])


def _names(ctx: click.Context, param: click.Parameter, values: Sequence[str]) -> list[str] | None:
    return [name.strip() for value in values for name in value.split(",") if name.strip()] or None


def _changes(ctx: click.Context, param: click.Parameter, values: Sequence[str]) -> dict[str, str]:
    changes = {}
    for change in _names(ctx, param, values) or ():
        old, _, new = (part.strip() for part in change.partition("="))
        if not old or not new:
            raise click.BadParameter(f"{change!r} is not OLD=NEW, such as Person_sitting=Pedestrian.")
        changes[old] = new
    return changes


def dataset_options(command: Command) -> Command:
    """Adds `--classes` and `--rename`, which reach the command as `classes` and `rename`, ready for `open_dataset`."""
    classes = click.option(
        "--classes", multiple=True, callback=_names, metavar="A,B", help="Keep only these classes, in this order."
    )
    rename = click.option(
        "--rename", multiple=True, callback=_changes, metavar="OLD=NEW",
        help="Rename a class, before --classes. Classes that end with one name are merged. May be repeated.",
    )  # fmt: skip
    return classes(rename(command))


def open_dataset(
    data: Sequence[str], classes: Sequence[str] | None = None, rename: dict[str, str] | None = None, quiet: bool = False
) -> "Dataset":
    """The sets that DATA... names, joined."""
    from lmsdet.data import read_dataset

    return read_dataset(*data, classes=classes, rename=rename, quiet=quiet)


def choose_split(dataset: "Dataset", split: str | None = None) -> tuple[str, "Dataset"]:
    """The name and pictures of the split to score on: `split` if given, else test, else val, else all. Says which."""
    from lmsdet.data.tree import split_named

    wanted = (split_named([split]) or split.lower()) if split else None
    name = wanted or next((name for name in ("test", "val") if name in dataset.splits), "all")
    chosen = dataset if name == "all" else dataset[name]
    what = "every split" if name == "all" else f"the {name} split"
    logging.getLogger("lmsdet").info("Using %s: %d of %d pictures.", what, len(chosen), len(dataset))
    return name, chosen
