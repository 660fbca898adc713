"""A live source: read without pause on a thread of its own, and opened again whenever it fails."""

import logging
import threading
import time
from contextlib import closing
from typing import NamedTuple

import av
from av.video.reformatter import VideoReformatter

from lmsdet.video.frames import Frame, SourceError, Video, to_rgb
from lmsdet.video.health import SAMPLE, Health
from lmsdet.video.settings import Camera

log = logging.getLogger("lmsdet")

FIRST_WAIT, LONGEST_WAIT = 0.25, 4.0  # seconds between tries, doubling
STEADY = 10.0  # seconds of pictures after which the next failure starts from the first wait again


class Look(NamedTuple):
    """`fresh` is false if nothing but blank or repeated pictures came since the last one."""

    frame: Frame
    fresh: bool


class LiveFeed:
    """Holds the newest picture only. Waits for the first one, and raises a `SourceError` if there is none."""

    def __init__(self, video: Video, camera: Camera) -> None:
        self._camera, self._health = camera, Health(camera.frozen, camera.blank)
        self._news, self._closed = threading.Condition(), threading.Event()
        self._sampler, self._converter = VideoReformatter(), VideoReformatter()
        self._newest: av.VideoFrame | None = None
        self._arrived, self._version_taken = 0.0, 0
        self._error: SourceError | None = None  # since the newest picture
        self._dropped = False  # since `fault` was last asked
        self._thread = threading.Thread(target=self._read, args=(video,), daemon=True)
        self._thread.start()
        with self._news:
            self._news.wait_for(lambda: self._arrived or self._error)
        if self._error and not self._arrived:
            self.close()
            raise self._error

    def take(self, timeout: float) -> Look | None:
        """The newest picture, once. None if no other comes in `timeout` seconds."""
        with self._news:
            picture = self._news.wait_for(lambda: self._newest, timeout)
            if picture is None:
                return None
            arrived, fresh = self._arrived, self._health.version > self._version_taken
            self._newest, self._version_taken = None, self._health.version
        return Look(Frame(to_rgb(picture, self._converter), arrived), fresh)

    def fault(self) -> str | None:
        """Why there is no view, or None. A lost connection is told once even if it is already back."""
        with self._news:
            dropped, self._dropped = self._dropped, False
            if time.monotonic() - self._arrived >= self._camera.stalled and not self._error:
                return "stalled"
            return "disconnected" if dropped or self._error else self._health.fault

    def close(self) -> None:
        self._closed.set()
        self._thread.join(1)  # if it is waiting on the network, it ends by its own time-out

    def _read(self, video: Video | None) -> None:
        source, wait = self._camera.source, FIRST_WAIT
        while not self._closed.is_set():
            opened = time.monotonic()
            try:
                with closing(video or open_video(self._camera)) as video:
                    for picture in video.pictures(lambda: not self._closed.is_set()):
                        self._keep(picture)
                if not self._closed.is_set():
                    raise SourceError(source, "the stream ended")
            except SourceError as error:
                self._fail(error)
            except Exception as error:  # whatever a camera sends, this thread must live to try again
                self._fail(SourceError(source, f"a picture could not be used ({type(error).__name__})"))
            wait = FIRST_WAIT if self._arrived - opened > STEADY else wait
            self._closed.wait(wait)
            video, wait = None, min(2 * wait, LONGEST_WAIT)

    def _keep(self, picture: av.VideoFrame) -> None:
        sample = self._sampler.reformat(picture, *SAMPLE, "gray", interpolation="POINT", threads=1).to_ndarray()
        with self._news:
            self._newest, self._arrived, self._error = picture, time.monotonic(), None
            self._health.see(sample, self._arrived)
            self._news.notify_all()

    def _fail(self, error: SourceError) -> None:
        if self._arrived and str(error) != str(self._error):
            log.warning("%s: %s. Trying again.", self._camera.source.shown, error.cause)
        with self._news:
            self._error, self._dropped = error, self._dropped or not self._error
            self._news.notify_all()


def open_video(camera: Camera) -> Video:
    """A stream that has stalled is given one more second, and then dropped."""
    return Video(camera.source, camera.stalled + 1)
