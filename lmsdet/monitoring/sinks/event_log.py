"""Events as JSON lines in a file."""

import logging
import os
from pathlib import Path

from lmsdet.core.errors import LmsdetError
from lmsdet.monitoring.events import Event, to_json

log = logging.getLogger("lmsdet")


class EventLog:
    """Appends each event in one write, so a killed process leaves whole lines.

    A full disk stops no alarm: the lines wait in memory until there is room.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._waiting, self._failure = path, b"", ""
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._on_disk = path.is_file() or not path.exists()  # not a pipe or a terminal
            self._file = path.open("ab", buffering=0)
            if self._on_disk and path.stat().st_size:
                self._waiting = self._continuation()
        except OSError as error:
            raise LmsdetError(f"{path} can't be written: {error.strerror}. Choose another event log.") from error

    def write(self, event: Event) -> None:
        self._waiting += f"{to_json(event)}\n".encode()
        self._flush(sync=event["type"] != "heartbeat")  # which would wear out a memory card

    def close(self) -> None:
        with self._file:
            self._flush(sync=True)
        if lines := self._waiting.count(b"\n"):
            raise LmsdetError(f"{self._path} lacks its last {lines} events: {self._failure}. Make room on that disk.")

    def _continuation(self) -> bytes:
        """What must come before the next line: a power cut can leave the last one unfinished."""
        with self._path.open("rb") as old:
            first = old.read(1)
            old.seek(-1, os.SEEK_END)
            if first not in b"{\r\n":
                self._file.close()
                raise LmsdetError(f"{self._path} is not an event log, and was left alone. Choose another file.")
            return b"" if old.read(1) == b"\n" else b"\n"

    def _flush(self, sync: bool) -> None:
        try:
            while self._waiting:
                self._waiting = self._waiting[self._file.write(self._waiting) :]
            if sync and self._on_disk:
                os.fsync(self._file.fileno())
            self._failure = ""
        except OSError as error:
            if not self._failure:
                log.error("%s can't be written: %s. Its events wait in memory.", self._path, error.strerror)
            self._failure = str(error.strerror)
