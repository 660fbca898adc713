"""The annotated video: H.264 in MP4, as every browser plays it."""

import logging
from fractions import Fraction
from itertools import count
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from lmsdet.core.errors import LmsdetError

log = logging.getLogger("lmsdet")

MARK = "annotated by lmsdet"
TICKS = 1000  # a second
BT709 = 1
ENCODER = {"preset": "veryfast", "crf": "23", "g": "50"}
# A live recording is written in fragments, so that it plays up to the last one even after a power cut.
LIVE_MUXER = {"movflags": "frag_keyframe+empty_moov+default_base_moof", "flush_packets": "1"}
FILE_MUXER = {"movflags": "faststart"}


class Recorder:
    """A live recording can't be made again, so it never replaces a file: it takes the next free number."""

    def __init__(self, path: Path, live: bool, rate: float, replace_others: bool = True) -> None:
        if path.suffix.lower() != ".mp4":
            raise LmsdetError(f"{path} can't be written: the annotated video is an MP4. End its name with .mp4.")
        if live and path.is_file() and path.stat().st_size:
            numbered = (path.with_stem(f"{path.stem}-{n}") for n in count(2))
            path = next(free for free in numbered if not free.exists())
            log.info("Recording to %s", path)
        if not replace_others and path.is_file() and not _is_ours(path):
            raise LmsdetError(f"{path} exists, and lmsdet did not write it. Choose another place.")
        self._path, self._converter, self._failure = path, VideoReformatter(), ""
        self._start: float | None = None
        self._tick = -1
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.open("ab").close()
        except OSError as error:
            raise LmsdetError(f"{path} can't be written: {error.strerror}. Choose another place.") from error
        self._container = av.open(f"file:{path}", "w", "mp4", container_options=LIVE_MUXER if live else FILE_MUXER)
        self._container.metadata["comment"] = MARK
        options = ENCODER | ({"tune": "zerolatency"} if live else {})
        self._stream = self._container.add_stream("libx264", Fraction(rate).limit_denominator(1001), options)
        codec = self._stream.codec_context
        codec.time_base, codec.pix_fmt = Fraction(1, TICKS), "yuv420p"
        codec.colorspace = codec.color_primaries = codec.color_trc = BT709

    def write(self, pixels: np.ndarray, time: float) -> None:
        """Frames take the size of the first, made even as H.264 needs."""
        codec = self._stream.codec_context
        if self._start is None:
            self._start, codec.height, codec.width = time, *(side + side % 2 for side in pixels.shape[:2])
        picture = self._converter.reformat(
            av.VideoFrame.from_ndarray(pixels), codec.width, codec.height, "yuv420p",
            dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG, threads=1,
        )  # fmt: skip
        self._tick = max(round((time - self._start) * TICKS), self._tick + 1)
        picture.pts, picture.time_base = self._tick, Fraction(1, TICKS)
        self._encode(picture)

    def close(self) -> None:
        if self._start is not None:
            self._encode(None)
        try:
            self._container.close()
        except av.FFmpegError as error:
            self._failure = self._failure or str(error.strerror)
        if self._failure:
            raise LmsdetError(f"{self._path} is incomplete: {self._failure}. Make room on that disk.")

    def _encode(self, picture: av.VideoFrame | None) -> None:
        """A full disk ends the recording, not the watch."""
        try:
            if not self._failure:
                self._container.mux(self._stream.encode(picture))
        except av.FFmpegError as error:
            self._failure = str(error.strerror)
            log.error("%s can't be written: %s. The recording has stopped.", self._path, self._failure)


def _is_ours(path: Path) -> bool:
    try:
        with av.open(f"file:{path}") as container:
            return container.metadata.get("comment") == MARK
    except av.FFmpegError:
        return False
