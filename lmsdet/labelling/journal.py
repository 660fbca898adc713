"""What the teacher has found so far: a line an image, so that a kill loses only the images in hand."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from lmsdet.core.claims import check_same_run
from lmsdet.core.errors import DatasetError, ModelError
from lmsdet.core.migrations import migrated, stamped
from lmsdet.core.writing import any_file, write_file

JOURNAL = ".journal.jsonl"


class Entry(NamedTuple):
    name: str  # in the dataset
    given_name: str
    digest: str
    size: tuple[int, int]
    boxes: list[tuple[int, float, float, float, float, float]]  # label, confidence, x1, y1, x2, y2


class Journal:
    """The first line holds the settings. Each other is an entry, or the names that went into the annotations."""

    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        self.path = folder / JOURNAL
        self.entries: dict[tuple[str, str], Entry] = {}  # by given name and digest
        self.saved: set[str] = set()
        lines = self.path.read_bytes().splitlines() if self.path.exists() else []
        if len(lines) > 1:
            self._check(json.loads(lines[0]), settings)
            self._replay(lines[1:])
        else:
            write_file(self.path, json.dumps(stamped("journal", settings)), any_file)

    def add(self, entry: Entry) -> None:
        self.entries[entry.given_name, entry.digest] = entry
        self._append(entry)

    def mark_saved(self, names: Iterable[str]) -> None:
        """So that an image which the user then takes out of the dataset stays out."""
        self._append({"saved": list(names)})

    def _append(self, value: object) -> None:
        with self.path.open("a", encoding="utf-8") as file:  # the break comes first, to end a line that a kill cut
            file.write("\n" + json.dumps(value, separators=(",", ":")))

    def _check(self, stored: dict[str, Any], settings: dict[str, Any]) -> None:
        try:
            check_same_run(self.path.parent, migrated("journal", stored), settings)
        except ModelError as error:
            raise DatasetError(f"{self.path} can't be opened. {error}") from error

    def _replay(self, lines: list[bytes]) -> None:
        for line in lines:
            with suppress(ValueError):
                value = json.loads(line)
                if isinstance(value, dict):
                    self.saved.update(value["saved"])
                else:
                    entry = Entry(*value)
                    self.entries[entry.given_name, entry.digest] = entry
