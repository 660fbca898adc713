"""A short video of each alarm, from some seconds before it."""

import logging
from collections import deque

import numpy as np

from lmsdet.core.errors import OutputError
from lmsdet.core.writing import no_file
from lmsdet.monitoring.events import new_id
from lmsdet.monitoring.overlay import View
from lmsdet.monitoring.sinks.retention import Retention, own_name
from lmsdet.video.frames import RateLimit
from lmsdet.video.recorder import Recorder

log = logging.getLogger("lmsdet")

SIDE = 640  # a clip's longer side, at most
RATE = 5  # frames a second
LONGEST = 60  # seconds, so that an alarm that never ends does not fill the disk


class Clips:
    """Of one camera. Alarms that overlap share a clip, which ends with the last of them."""

    def __init__(self, retention: Retention, before: float) -> None:
        self._retention, self._before = retention, before
        self._limit = RateLimit(RATE)
        self._earlier = deque[tuple[np.ndarray, float]]()
        self._recorder: Recorder | None = None
        self._until = 0.0

    def begin(self, view: View) -> str | None:
        """The path of the clip that shows this moment. None if it can't be written."""
        if not self._recorder:
            try:
                self._recorder = Recorder(self._retention.folder / own_name(new_id(), ".mp4"), RATE, no_file)
            except OutputError as error:
                log.error("%s", error)
                return None
            self._limit = RateLimit(RATE)
        self._until = view.frame.time + LONGEST
        return str(self._recorder.path)

    def add(self, view: View) -> None:
        time = view.frame.time
        if not self._limit.due(time):
            return
        if not self._recorder:
            self._earlier.append((view.frame.shrunk(SIDE), time))
            while self._earlier and self._earlier[0][1] < time - self._before:
                self._earlier.popleft()
            return
        while self._earlier:
            self._recorder.write(*self._earlier.popleft())
        self._recorder.write(view.drawn(SIDE), time)
        if not view.alarmed or time > self._until or self._recorder.seconds > 5 * LONGEST:
            self.close()

    def close(self) -> None:
        recorder, self._recorder = self._recorder, None
        if recorder:
            try:
                recorder.close()
            except OutputError as error:
                log.error("%s", error)
            self._retention.add(recorder.path)
