"""Opening a source and decoding it, with FFmpeg through PyAV."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from lmsdet.core.errors import LmsdetError
from lmsdet.video.addresses import Source

log = logging.getLogger("lmsdet")

OPEN_SECONDS = 5.0
KEY_FRAME_SECONDS = 15.0  # a stream that sends no whole picture for this long is given up
MAX_BACKLOG = 1.0  # seconds that the decoder may fall behind; after a shorter hiccup it catches up by itself
STREAM_OPTIONS = {
    "rtsp_transport": "tcp",  # UDP loses packets, and the picture smears
    "allowed_media_types": "video",
    "analyzeduration": "100000",  # microseconds: the frames read while probing are old when they come
}
REMEDIES = {
    "file": "Check the path, and that a player can show it.",
    "device": "Check that the camera is plugged in and free. Cameras by number need Linux.",
    "stream": "Check the address, the user and password, and that the camera is on.",
}


class Frame(NamedTuple):
    """`pixels` are upright uint8 RGB. `time` is in seconds: into a file, or `time.monotonic()` on arrival."""

    pixels: np.ndarray
    time: float

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]


class SourceError(LmsdetError):
    """A video or a stream can't be read."""

    def __init__(self, source: Source, cause: str) -> None:
        super().__init__(f"{source.shown} can't be read: {cause}. {REMEDIES[source.kind]}")
        self.cause = cause


class Video:
    """One opening of a source. `live` is false for a file, also one that a web server hands out whole."""

    def __init__(self, source: Source, patience: float = OPEN_SECONDS) -> None:
        self.source = source
        with self._reading():
            self._container = container = _open(source, patience)
        stream = container.streams.best("video")
        # FFmpeg would show a text file as the video of a terminal.
        if not isinstance(stream, av.VideoStream) or not stream.codec_context or container.format.name == "tty":
            container.close()
            raise SourceError(source, "it holds no video")
        served_whole = source.address.startswith("http") and container.duration and container.size
        self.live = source.kind != "file" and not served_whole
        self.rate = float(stream.guessed_rate or 25)
        self._stream = stream
        # A thread a frame is faster, but holds frames back.
        stream.codec_context.thread_type = "SLICE" if self.live else "AUTO"

    def close(self) -> None:
        self._container.close()

    def pictures(self, wanted: Callable[[], bool] = lambda: True) -> Iterator[av.VideoFrame]:
        """Decode while `wanted()`. A damaged packet costs its own picture only."""
        packets, decoded, damaged, latest = self._container.demux(self._stream), 0, 0, time.monotonic()
        with self._reading():
            for packet in keeping_up(packets) if self.live else packets:
                if not wanted():
                    return
                try:
                    pictures = packet.decode()
                except av.InvalidDataError:
                    pictures, damaged = [], damaged + 1
                if pictures:
                    decoded, latest = decoded + len(pictures), time.monotonic()
                elif self.live and time.monotonic() - latest > KEY_FRAME_SECONDS:
                    raise SourceError(self.source, f"no key frame came in {KEY_FRAME_SECONDS:g} s")
                yield from pictures
        if not decoded:
            raise SourceError(self.source, "it holds no picture")
        if damaged and not self.live:
            log.warning("%s is damaged: %d of its frames could not be decoded.", self.source.shown, damaged)

    def frames(self, fps: float | None = None) -> Iterator[Frame]:
        """Each frame, or at most `fps` of them a second, timed from the first."""
        converter, pace, position, previous = VideoReformatter(), Pace(fps), -1 / self.rate, math.nan
        for picture in self.pictures():
            stamp = math.nan if picture.time is None else picture.time
            position += stamp - previous if stamp > previous else 1 / self.rate  # stamps may be missing, or restart
            previous = stamp
            if pace.due(position):
                yield Frame(to_rgb(picture, converter), position)
        # An AVI's duration is guessed from what is left of it, but its header counts frames, one to a tick.
        length = float(max(self._stream.duration or 0, self._stream.frames) * (self._stream.time_base or 0))
        if position + 1 / self.rate < length - 1:
            log.warning("%s is cut short: it ends at %.1f s of %.1f.", self.source.shown, position, length)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """FFmpeg's own errors quote the address, so they must not be chained."""
        try:
            yield
        except av.ExitError:
            raise SourceError(self.source, "it does not answer") from None
        except av.FFmpegError as error:
            raise SourceError(self.source, str(error.strerror)) from None


class Pace:
    """Lets `rate` moments a second through, or all of them if it is None."""

    def __init__(self, rate: float | None) -> None:
        self._rate, self._slot = rate, -math.inf

    def due(self, now: float) -> bool:
        if self._rate is None:
            return True
        before, self._slot = self._slot, math.floor(now * self._rate + 1e-6)
        return self._slot > before


def to_rgb(picture: av.VideoFrame, converter: VideoReformatter) -> np.ndarray:
    """Turned as a player would show it."""
    pixels = converter.reformat(picture, format="rgb24", threads=1).to_ndarray()
    return np.ascontiguousarray(np.rot90(pixels, round(picture.rotation / 90)))


def keeping_up(packets: Iterable[av.Packet], clock: Callable[[], float] = time.monotonic) -> Iterator[av.Packet]:
    """Skip to a later key frame whenever the taker of the packets has fallen behind the stream's own pace."""
    backlog, previous, skipping = 0.0, math.nan, False
    for packet in packets:
        stamp = math.nan if packet.dts is None else float(packet.dts * packet.time_base)
        backlog, previous = max(backlog - (stamp - previous), 0) if stamp >= previous else 0, stamp
        skipping = backlog > MAX_BACKLOG or (skipping and not packet.is_keyframe)
        if not skipping:
            start = clock()
            yield packet
            backlog += clock() - start


def _open(source: Source, patience: float) -> InputContainer:
    if source.kind == "file":  # without the prefix, FFmpeg takes 12:30.mp4 for a protocol
        return av.open(f"file:{source.address}")
    if source.kind == "device":
        if not any("v4l2" in name for name in av.formats_available):
            raise SourceError(source, "this system has no Video4Linux")
        return av.open(source.address, format="v4l2", timeout=(OPEN_SECONDS, patience))
    return av.open(source.address, options=STREAM_OPTIONS, timeout=(OPEN_SECONDS, patience))
