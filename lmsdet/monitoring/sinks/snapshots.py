"""An image for each alarm, and for each object that enters a zone."""

import logging

import numpy as np

from lmsdet.core.errors import OutputError
from lmsdet.core.images import write_drawing
from lmsdet.core.writing import no_file
from lmsdet.monitoring.sinks.retention import Retention, own_name

log = logging.getLogger("lmsdet")


class Snapshots:
    def __init__(self, retention: Retention) -> None:
        self._retention = retention

    def save(self, pixels: np.ndarray, identifier: str) -> str | None:
        """The new file's path. None if it can't be written, which must not hold the alarm back."""
        path = self._retention.folder / own_name(identifier, ".jpg")
        try:
            write_drawing(path, pixels, no_file)
        except OutputError as error:
            log.error("%s", error)
            return None
        self._retention.add(path)
        return str(path)
