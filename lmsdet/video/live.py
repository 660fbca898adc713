"""A live source: read without pause on a thread of its own, and opened again whenever it fails."""

import logging
import threading
import time
from contextlib import closing
from typing import NamedTuple

from lmsdet.video.addresses import Source
from lmsdet.video.frames import Frame, RateLimit
from lmsdet.video.health import Health
from lmsdet.video.opening import Connection, SourceError
from lmsdet.video.reader import Video

log = logging.getLogger("lmsdet")

FIRST_WAIT, LONGEST_WAIT = 0.25, 4.0  # seconds between tries, doubling
STEADY = 10.0  # seconds of frames after which the next failure starts from the first wait again
FIRST_FRAME = 3.0  # seconds more for the first frame, which waits for a key frame
POLL_RATE = 5  # images a second from an address that gives one at a time
HEALTH_RATE = 10  # frames a second that are checked for a blank or frozen view


class Arrival(NamedTuple):
    """`fresh` is false if nothing but blank or repeated frames came since the last one."""

    frame: Frame
    fresh: bool


class LiveFeed:
    """Holds the newest frame only. `first` is the source's first opening, or why that failed."""

    def __init__(self, name: str, source: Source, connection: Connection, first: Video | SourceError) -> None:
        self._name, self._source, self._connection = name, source, connection
        self._health, self._health_limit = Health(connection.frozen, connection.blank), RateLimit(HEALTH_RATE)
        self._news, self._closed = threading.Condition(), threading.Event()
        self._newest: Frame | None = None
        self._unchecked = False  # whether the newest frame has yet to be checked
        self._arrived, self._version_taken = time.monotonic() + FIRST_FRAME, 0
        self._error: SourceError | None = None  # since the newest frame
        self._dropped = False  # since `fault` was last asked
        if isinstance(first, SourceError):
            self._fail(first)
        self._thread = threading.Thread(target=self._read, args=(first if isinstance(first, Video) else None,))
        self._thread.daemon = True
        self._thread.start()

    def take(self, timeout: float) -> Arrival | None:
        """The newest frame, once. None if no other comes in `timeout` seconds."""
        with self._news:
            frame = self._news.wait_for(lambda: self._newest, timeout)
            if frame is None:
                return None
            if self._unchecked:
                self._health.see(frame.thumbnail, frame.time)
            fresh = self._health.version > self._version_taken
            self._newest, self._version_taken = None, self._health.version
        return Arrival(frame, fresh)

    def fault(self) -> str | None:
        """Why there is no view, or None. A lost connection is told once even if it is already back."""
        with self._news:
            dropped, self._dropped = self._dropped, False
            if time.monotonic() - self._arrived >= self._connection.stalled and not self._error:
                return "stalled"
            return "disconnected" if dropped or self._error else self._health.fault

    def close(self) -> None:
        self._closed.set()
        self._thread.join(1)  # if it is waiting on the network, it ends by its own time-out

    def _read(self, video: Video | None) -> None:
        wait = FIRST_WAIT
        while not self._closed.is_set():
            opened = time.monotonic()
            if self._play(video):
                rate = max(self._connection.fps or POLL_RATE, 2 / self._connection.stalled)
                self._closed.wait(opened + 1 / rate - time.monotonic())
                wait = FIRST_WAIT
            else:
                wait = FIRST_WAIT if self._arrived - opened > STEADY else wait
                self._closed.wait(wait)
                wait = min(2 * wait, LONGEST_WAIT)
            video = None

    def _play(self, video: Video | None) -> bool:
        """Read one opening to its end. False if that end is a failure."""
        try:
            with closing(video or Video(self._source, self._connection)) as video:
                for frame in video.live_frames(lambda: not self._closed.is_set()):
                    self._keep(frame)
            if video.still or self._closed.is_set():
                return True
            self._fail(SourceError(self._source, "the stream ended"))
        except SourceError as error:
            self._fail(error)
        except Exception as error:  # whatever a camera sends, this thread must live to try again
            self._fail(SourceError(self._source, f"a frame could not be used ({type(error).__name__})"))
        return False

    def _keep(self, frame: Frame) -> None:
        thumbnail = frame.thumbnail if self._health_limit.due(frame.time) else None
        with self._news:
            self._newest, self._arrived, self._error = frame, frame.time, None
            self._unchecked = thumbnail is None
            if thumbnail is not None:
                self._health.see(thumbnail, frame.time)
            self._news.notify_all()

    def _fail(self, error: SourceError) -> None:
        if str(error) != str(self._error):
            log.warning("%s: %s Trying again.", self._name, error)
        with self._news:
            self._dropped |= not self._error
            self._error = error
