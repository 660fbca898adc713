"""A picture for each alarm, in a folder of bounded size."""

import logging
import re
import tempfile
import threading
import time
from collections import deque
from pathlib import Path

import numpy as np

from lmsdet.core.errors import LmsdetError
from lmsdet.core.images import write_image

log = logging.getLogger("lmsdet")

OWN_NAME = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]{16}\.jpg")


class Snapshots:
    """Past `limit` bytes the oldest go, of earlier runs too. The newest stays, and so does any other file."""

    def __init__(self, folder: Path, limit: float) -> None:
        self._folder, self._limit, self._lock = folder.absolute(), limit, threading.Lock()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            old = [(path.stat(), path) for path in self._folder.iterdir() if OWN_NAME.fullmatch(path.name)]
        except OSError as error:
            raise LmsdetError(f"{folder} can't hold snapshots: {error.strerror}. Choose another folder.") from error
        self._kept = deque((path, stat.st_size) for stat, path in sorted(old, key=lambda row: row[0].st_mtime_ns))
        self._used = sum(size for _, size in self._kept)

    def save(self, pixels: np.ndarray, alarm: str) -> str | None:
        """The new file's path. None if it can't be written, which must not hold the alarm back."""
        path = self._folder / f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{alarm}.jpg"
        try:
            write_image(path, pixels)
            with self._lock:
                self._kept.append((path, path.stat().st_size))
                self._used += self._kept[-1][1]
                while self._used > self._limit and len(self._kept) > 1:
                    oldest, size = self._kept.popleft()
                    self._used -= size
                    oldest.unlink(missing_ok=True)
        except (LmsdetError, OSError) as error:
            log.error("Snapshots: %s", error)
        return str(path) if path.is_file() else None
