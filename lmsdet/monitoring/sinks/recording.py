"""The annotated video of all that a camera shows."""

import logging
from pathlib import Path

from lmsdet.core.errors import OutputError
from lmsdet.core.writing import any_file
from lmsdet.monitoring.overlay import View
from lmsdet.monitoring.sinks.retention import Retention
from lmsdet.video.recorder import Recorder, check_name, next_free, part_number, recorded_by_us

log = logging.getLogger("lmsdet")

PART_SECONDS = 600
FEWEST_PARTS = 5  # within the size limit, so that deleting one does not take most of the recording


class Recording:
    """A live one can't be made again, so it never replaces a file: `seen.mp4` goes on as `seen-2.mp4`.

    Under a limit of `megabytes` or `days`, a live one is cut into such parts, and the oldest are deleted.
    """

    def __init__(self, path: Path, live: bool, rate: float, megabytes: float | None, days: float | None) -> None:
        check_name(path)
        self._path, self._rate = path, rate
        self._part_bytes = 1e6 * megabytes / FEWEST_PARTS if megabytes else float("inf")
        self.retention = None
        if live and (megabytes or days):
            self.retention = Retention(path.parent, "recordings", self._is_part, megabytes, days)
        self._recorder = Recorder(next_free(path) if live else path, rate, any_file)

    def add(self, view: View) -> None:
        self._recorder.write(view.drawn(), view.frame.time)
        if self.retention and (self._recorder.seconds >= PART_SECONDS or self._recorder.bytes >= self._part_bytes):
            try:
                finished, self._recorder = self._recorder, Recorder(next_free(self._path), self._rate, any_file)
                self.retention.add(finished.path)
                finished.close()
            except OutputError as error:
                log.error("%s", error)

    def close(self) -> None:
        self._recorder.close()

    def _is_part(self, path: Path) -> bool:
        return bool(part_number(self._path, path)) and recorded_by_us(path)
