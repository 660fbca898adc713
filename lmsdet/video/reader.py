"""`Video`: one opening of a source, decoded into frames."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator

import av

from lmsdet.core.orientation import Orientation
from lmsdet.video.addresses import Source
from lmsdet.video.frames import Frame, RateLimit, orientation_of
from lmsdet.video.opening import Connection, SourceError, open_container, reading

log = logging.getLogger("lmsdet")

KEY_FRAME_SECONDS = 15.0  # a stream that sends no whole image for this long is given up
MAX_BACKLOG = 1.0  # seconds that the decoder may fall behind; after a shorter hiccup it catches up by itself
STILL_FORMATS = ("image2", "jpeg_pipe", "png_pipe", "webp_pipe")


class Video:
    """`live` is false for a file, also one that a web server hands out whole. A `still` address gives one image."""

    def __init__(self, source: Source, connection: Connection | None = None) -> None:
        self.source = source
        self._container = container = open_container(source, connection or Connection())
        stream = container.streams.best("video")
        # FFmpeg would show a text file as the video of a terminal.
        if not isinstance(stream, av.VideoStream) or not stream.codec_context or container.format.name == "tty":
            container.close()
            raise SourceError(source, "it holds no video")
        self.still = source.kind == "stream" and container.format.name in STILL_FORMATS
        served_whole = source.address.startswith("http") and container.duration and container.size and not self.still
        self.live = source.kind != "file" and not served_whole
        self.rate = float(stream.guessed_rate or 25)
        self._stream = stream
        self._pixel_aspect = float(stream.sample_aspect_ratio or 1)
        self._orientation: Orientation | None = None
        # A thread a frame is faster, but holds frames back.
        stream.codec_context.thread_type = "SLICE" if self.live else "AUTO"

    def close(self) -> None:
        self._container.close()

    def live_frames(self, wanted: Callable[[], bool]) -> Iterator[Frame]:
        """Each timed by its arrival, while `wanted()`."""
        for decoded in self._decode(wanted):
            yield self._frame(decoded, time.monotonic())

    def frames(self, fps: float | None = None) -> Iterator[Frame]:
        """Each frame, or at most `fps` of them a second, timed from the first."""
        limit, position, previous = RateLimit(fps), -1 / self.rate, math.nan
        for decoded in self._decode(lambda: True):
            stamp = self._stamp(decoded)
            if stamp > previous:
                position += stamp - previous
            else:  # stamps may be missing, or restart
                position += 1 / self.rate
            previous = stamp
            if limit.due(position):
                yield self._frame(decoded, position)
        end = position + max(float(decoded.duration * (self._stream.time_base or 0)), 1 / self.rate)
        if end < (length := self._stated_length()) - 1:
            log.warning("%s is cut short: it ends at %.1f s of %.1f.", self.source.shown, position, length)

    def _frame(self, decoded: av.VideoFrame, seconds: float) -> Frame:
        self._orientation = self._orientation or orientation_of(decoded)
        return Frame(decoded, seconds, self._orientation, self._pixel_aspect)

    def _stamp(self, decoded: av.VideoFrame) -> float:
        """An AVI has times for its packets alone, which B-frames put out of order."""
        ticks = decoded.dts if self._container.format.name == "avi" else decoded.pts
        return math.nan if ticks is None else float(ticks * (self._stream.time_base or 0))

    def _stated_length(self) -> float:
        """An AVI's duration is guessed from what is left of it, but its header counts frames, one to a tick."""
        ticks = self._stream.frames if self._container.format.name == "avi" else self._stream.duration
        return float((ticks or 0) * (self._stream.time_base or 0))

    def _decode(self, wanted: Callable[[], bool]) -> Iterator[av.VideoFrame]:
        """A damaged packet costs its own frame only."""
        packets = self._container.demux(self._stream)
        count, damaged, latest = 0, 0, time.monotonic()
        with reading(self.source):
            for packet in keeping_up(packets) if self.live else packets:
                if not wanted():
                    return
                try:
                    frames = packet.decode()
                except av.InvalidDataError:
                    frames = []
                    damaged += 1
                if frames:
                    count += len(frames)
                    latest = time.monotonic()
                elif self.live and time.monotonic() - latest > KEY_FRAME_SECONDS:
                    raise SourceError(self.source, f"no key frame came in {KEY_FRAME_SECONDS:g} s")
                yield from frames
        if not count:
            raise SourceError(self.source, "it holds no image")
        if damaged and not self.live:
            log.warning("%s is damaged: %d of its frames could not be decoded.", self.source.shown, damaged)


def keeping_up(packets: Iterable[av.Packet], clock: Callable[[], float] = time.monotonic) -> Iterator[av.Packet]:
    """Skip to a later key frame whenever the taker of the packets has fallen behind the stream's own rate."""
    backlog, previous, skipping = 0.0, math.nan, False
    for packet in packets:
        stamp = math.nan if packet.dts is None else float(packet.dts * packet.time_base)
        gap = stamp - previous if stamp >= previous else math.inf  # stamps may be missing, or restart
        backlog = max(backlog - gap, 0)
        previous = stamp
        skipping = backlog > MAX_BACKLOG or (skipping and not packet.is_keyframe)
        if not skipping:
            start = clock()
            yield packet
            backlog += clock() - start
