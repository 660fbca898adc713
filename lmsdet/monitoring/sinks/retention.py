"""Keeping a folder's snapshots, clips or recordings within a size and an age."""

import logging
import re
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from lmsdet.core.errors import OutputError

log = logging.getLogger("lmsdet")

DAY = 24 * 3600
OWN_NAME = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]{16}\.(jpg|mp4)")


class Kept(NamedTuple):
    time: float
    path: Path
    bytes: int


def own_name(identifier: str, suffix: str) -> str:
    return f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{identifier}{suffix}"


def named_by_us(suffix: str) -> Callable[[Path], bool]:
    return lambda path: path.suffix == suffix and bool(OWN_NAME.fullmatch(path.name))


class Retention:
    """The oldest of the files that are `ours` go, of earlier runs too. For size alone, the newest never does."""

    def __init__(
        self, folder: Path, holds: str, ours: Callable[[Path], bool], megabytes: float | None, days: float | None
    ) -> None:
        self.folder, self._lock = folder.absolute(), threading.Lock()
        self._most_bytes = 1e6 * megabytes if megabytes else float("inf")
        self._most_seconds = DAY * days if days else float("inf")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            self._kept = deque(sorted(_kept(path) for path in self.folder.iterdir() if ours(path)))
        except OSError as error:
            raise OutputError(f"{folder} can't hold {holds}: {error.strerror}. Choose another folder.") from error
        self._used = sum(kept.bytes for kept in self._kept)

    def add(self, path: Path) -> None:
        """A file that has just been finished."""
        with self._lock:
            if path.is_file():
                self._kept.append(_kept(path))
                self._used += self._kept[-1].bytes
        self.sweep()

    def sweep(self) -> None:
        with self._lock:
            while self._kept and self._is_due(self._kept[0]):
                oldest = self._kept.popleft()
                self._used -= oldest.bytes
                try:
                    oldest.path.unlink(missing_ok=True)
                except OSError as error:
                    log.error("%s can't be deleted: %s.", oldest.path, error.strerror)

    def _is_due(self, oldest: Kept) -> bool:
        too_much = self._used > self._most_bytes and len(self._kept) > 1
        return too_much or time.time() - oldest.time > self._most_seconds


def _kept(path: Path) -> Kept:
    status = path.stat()
    return Kept(status.st_mtime, path, status.st_size)
