"""What could not be used as it lies, and why."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class Problem(NamedTuple):
    """`line` counts from 1, and is None where the cause is not one line's."""

    path: Path
    line: int | None
    cause: str

    @classmethod
    def of_image(cls, path: Path, error: Exception) -> Problem:
        return cls(path, None, str(error).removeprefix(f"{path} "))

    def __str__(self) -> str:
        return printable(f"{self.path}{f':{self.line}' if self.line else ''}: {self.cause}")

    def to_dict(self) -> dict[str, str | int | None]:
        return {"path": str(self.path), "line": self.line, "cause": self.cause}


class Unusable(Exception):
    """Raised with the cause when one file or one row can't be used. It ends as a `Problem`."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


def printable(text: str) -> str:
    """`text` with control characters and undecodable bytes spelt out, so that it is safe on a terminal or a page."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def list_problems(problems: Sequence[Problem], most: int) -> str:
    """One indented line each, for the first `most`."""
    rest = [f"and {len(problems) - most:,} more"] if len(problems) > most else []
    return "\n".join(f"  {line}" for line in [*problems[:most], *rest])
