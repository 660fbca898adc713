"""`Table`: rows of text under a title, for a terminal or a page."""

from collections.abc import Sequence
from typing import NamedTuple

from tabulate import tabulate


class Table(NamedTuple):
    """The first column names the row, and the others are figures."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        align = ["left", *["right"] * (len(self.header) - 1)] if self.rows else None
        return f"{self.title}\n{tabulate(self.rows, self.header, colalign=align, disable_numparse=True)}"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"
