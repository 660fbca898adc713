"""The annotated video: H.264 in MP4, as every browser plays it."""

import logging
import re
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from lmsdet.core.errors import OutputError
from lmsdet.core.writing import Replaceable, check_outputs, writing_to
from lmsdet.video.frames import BT709

log = logging.getLogger("lmsdet")

MARK = "annotated by lmsdet"
TICKS = 1000  # a second
ENCODER = {"preset": "veryfast", "crf": "23", "g": "50", "tune": "zerolatency"}
# In fragments of a second, so that the file plays up to the last one even after a power cut.
MUXER = {"movflags": "frag_keyframe+empty_moov+default_base_moof", "frag_duration": "1000000", "flush_packets": "1"}


class Recorder:
    """Writes in place, unlike other outputs, as what it has so far must outlast a kill."""

    def __init__(self, path: Path, rate: float, replaceable: Replaceable) -> None:
        check_name(path)
        check_outputs([path], replaceable)
        self.path, self._converter, self._failure = path, VideoReformatter(), ""
        self._start: float | None = None
        self._tick = -1
        self.bytes = 0
        with writing_to(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.open("ab").close()
        self._container = av.open(f"file:{path}", "w", "mp4", container_options=MUXER)
        self._container.metadata["comment"] = MARK
        self._stream = self._container.add_stream("libx264", Fraction(rate).limit_denominator(1001), ENCODER)
        codec = self._stream.codec_context
        codec.time_base, codec.pix_fmt = Fraction(1, TICKS), "yuv420p"
        codec.colorspace = codec.color_primaries = codec.color_trc = BT709

    @property
    def seconds(self) -> float:
        return self._tick / TICKS

    def write(self, pixels: np.ndarray, time: float) -> None:
        """Frames take the size of the first, made even as H.264 needs."""
        codec = self._stream.codec_context
        if self._start is None:
            self._start = time
            codec.height, codec.width = (side + side % 2 for side in pixels.shape[:2])
        frame = self._converter.reformat(
            av.VideoFrame.from_ndarray(pixels), codec.width, codec.height, "yuv420p",
            dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG, threads=1,
        )  # fmt: skip
        self._tick = max(round((time - self._start) * TICKS), self._tick + 1)
        frame.pts, frame.time_base = self._tick, Fraction(1, TICKS)
        self._encode(frame)

    def close(self) -> None:
        if self._start is not None:
            self._encode(None)
        try:
            self._container.close()
        except av.FFmpegError as error:
            self._failure = self._failure or str(error.strerror)
        if self._failure:
            raise OutputError(f"{self.path} is incomplete: {self._failure}. Make room on that disk.")

    def _encode(self, frame: av.VideoFrame | None) -> None:
        """A full disk ends the recording, not the watch."""
        try:
            if not self._failure:
                packets = self._stream.encode(frame)
                self.bytes += sum(packet.size for packet in packets)
                self._container.mux(packets)
        except av.FFmpegError as error:
            self._failure = str(error.strerror)
            log.error("%s can't be written: %s. The recording has stopped.", self.path, self._failure)


def part_number(first: Path, path: Path) -> int:
    """1 for `seen.mp4` itself, 2 for `seen-2.mp4`, and 0 for a name that is no part of it."""
    match = re.fullmatch(rf"{re.escape(first.stem)}(?:-(\d+))?{re.escape(first.suffix)}", path.name)
    return int(match[1] or 1) if match else 0


def next_free(first: Path) -> Path:
    """For a live recording, which can't be made again, and so replaces none."""
    parts = (path for path in first.parent.glob("*") if part_number(first, path) and path.stat().st_size)
    last = max((part_number(first, path) for path in parts), default=0)
    if not last:
        return first
    path = first.with_stem(f"{first.stem}-{last + 1}")
    log.info("Recording to %s", path)
    return path


def check_name(path: Path) -> None:
    if path.suffix.lower() != ".mp4":
        raise OutputError(f"{path} can't be written: the annotated video is an MP4. End its name with .mp4.")


def recorded_by_us(path: Path) -> bool:
    try:
        with av.open(f"file:{path}") as container:
            return container.metadata.get("comment") == MARK
    except av.FFmpegError:
        return False
