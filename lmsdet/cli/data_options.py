"""The options of the commands that read datasets."""

import logging
from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from lmsdet.data import Dataset

Read = Callable[..., "Dataset"]


def split_names(ctx: click.Context, param: click.Parameter, values: Sequence[str]) -> list[str] | None:
    return [name.strip() for value in values for name in value.split(",") if name.strip()] or None


def _changes(ctx: click.Context, param: click.Parameter, values: Sequence[str]) -> dict[str, str]:
    changes = {}
    for change in split_names(ctx, param, values) or ():
        old, _, new = (part.strip() for part in change.partition("="))
        if not old or not new:
            raise click.BadParameter(f"{change!r} is not OLD=NEW, such as Person_sitting=Pedestrian.")
        changes[old] = new
    return changes


def dataset_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options of reading a dataset. The command gets `read`, which is `read_dataset` with them filled in."""

    @click.option(
        "--classes", multiple=True, callback=split_names, metavar="A,B", help="Keep only these classes, in this order."
    )
    @click.option(
        "--rename", multiple=True, callback=_changes, metavar="OLD=NEW",
        help="Rename a class, before --classes. Classes that end with one name are merged. May be repeated.",
    )  # fmt: skip
    @click.option("--drop-leaks", is_flag=True, help="Leave out of val and test what has a copy in an earlier split.")
    @wraps(command)
    def with_reader(classes: list[str] | None, rename: dict[str, str], drop_leaks: bool, **others: Any) -> None:
        from lmsdet.data import read_dataset

        command(read=partial(read_dataset, classes=classes, rename=rename, drop_leaks=drop_leaks), **others)

    return with_reader


def choose_split(dataset: Dataset, split: str | None = None) -> tuple[str, Dataset]:
    """The name and images of the split to score on: `split` if given, else test, else val, else all. Says which."""
    from lmsdet.data.formats.common.tree import split_named

    wanted = (split_named([split]) or split.lower()) if split else None
    name = wanted or next((name for name in ("test", "val") if name in dataset.splits), "all")
    chosen = dataset if name == "all" else dataset[name]
    what = "every split" if name == "all" else f"the {name} split"
    logging.getLogger("lmsdet").info("Using %s: %d of %d images.", what, len(chosen), len(dataset))
    return name, chosen
