"""Opening a file, a camera or a stream, with FFmpeg through PyAV."""

import ssl
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer

from lmsdet.core.errors import LmsdetError
from lmsdet.video import tls
from lmsdet.video.addresses import Source

OPEN_SECONDS = 5.0
STREAM_OPTIONS = {
    "allowed_media_types": "video",
    "analyzeduration": "100000",  # microseconds: the frames read while probing are old when they come
}
REMEDIES = {
    "file": "Check the path, and that a player can show it.",
    "device": "Check that the camera is plugged in and free, and has the size, rate and format that are asked for.",
    "stream": "Check the address, the user and password, and that the camera is on.",
}
REFUSALS = (av.HTTPBadRequestError, av.HTTPUnauthorizedError, av.HTTPForbiddenError)


class Connection(NamedTuple):
    """How to open a live source, and the seconds after which its view is lost. `monitoring.settings` has each."""

    transport: str = "tcp"  # UDP loses packets, and the image smears
    ca: Path | None = None
    capture_size: tuple[int, int] | None = None
    capture_fps: float | None = None
    mjpeg: bool = False
    fps: float | None = None
    stalled: float = 3.0
    frozen: float = 4.0  # longer than the 1 to 2 s between key frames, which carry a quiet scene's noise
    blank: float = 2.0  # outlasts a camera's switch between day and night


class SourceError(LmsdetError):
    """A video or a stream can't be read. If it is `lasting`, a setting is wrong and another try will not help."""

    def __init__(self, source: Source, cause: str, lasting: bool = False, remedy: str = "") -> None:
        super().__init__(f"{source.shown} can't be read: {cause}. {remedy or REMEDIES[source.kind]}")
        self.cause, self.lasting = cause, lasting or source.kind == "file"


@contextmanager
def reading(source: Source) -> Iterator[None]:
    """FFmpeg's own errors quote the address, so they must not be chained."""
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        raise SourceError(
            source, f"its certificate is not trusted ({error.verify_message})", True, tls.REMEDY
        ) from None
    except av.ExitError, TimeoutError:
        raise SourceError(source, "it does not answer") from None
    except (av.FFmpegError, OSError) as error:
        # An RTSP server also answers 404 while its camera is away.
        no_such_page = isinstance(error, av.HTTPNotFoundError) and source.address.startswith("http")
        raise SourceError(source, str(error.strerror), no_such_page or isinstance(error, REFUSALS)) from None


def open_container(source: Source, connection: Connection) -> InputContainer:
    """A live source that has stalled is given one more second, and then dropped."""
    timeout = OPEN_SECONDS, connection.stalled + 1
    with reading(source):
        if source.kind == "file":  # without the prefix, FFmpeg takes 12:30.mp4 for a protocol
            return av.open(f"file:{source.address}")
        if source.kind == "device":
            if sys.platform != "linux":
                remedy = "Serve the camera as an RTSP or HTTP stream, and give that address."
                raise SourceError(source, "cameras by number work on Linux only", True, remedy)
            return av.open(source.address, format="v4l2", options=device_options(connection), timeout=timeout)
        options = STREAM_OPTIONS | {"rtsp_transport": connection.transport, "tls_verify": "1"}
        if trusted := tls.trusted_file(connection.ca):
            options["ca_file"] = trusted
        secure = source.address.startswith(tuple(tls.PORTS))
        if secure and (name := tls.check_certificate(source.address, connection.ca, OPEN_SECONDS)):
            options["verifyhost"] = name
        return av.open(source.address, options=options, timeout=timeout)


def device_options(connection: Connection) -> dict[str, str]:
    options = {"input_format": "mjpeg"} if connection.mjpeg else {}
    if connection.capture_size:
        options["video_size"] = "x".join(map(str, connection.capture_size))
    if connection.capture_fps:
        options["framerate"] = f"{connection.capture_fps:g}"
    return options
