"""From what the user names (images, folders, globs, videos) to the images to label."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from lmsdet.core.decoding import read_header
from lmsdet.core.errors import ImageError
from lmsdet.core.files import StrPath
from lmsdet.core.images import is_image, to_jpeg
from lmsdet.data.sequences import Place, place_in_sequence
from lmsdet.video.addresses import Source
from lmsdet.video.media import find_media
from lmsdet.video.reader import SourceError, Video
from lmsdet.video.sampling import frame_name

log = logging.getLogger("lmsdet")


class Unlabelled(NamedTuple):
    origin: Path  # the image's file, or its video
    name: str
    content: bytes
    digest: str  # of the content
    place: Place


def find_files(sources: Sequence[StrPath], out: Path) -> list[Path]:
    """Each image and video once, in order."""
    files = [file for source in sources for file in find_media(source, out)]
    return list({file.absolute(): file for file in files}.values())


def read_files(files: Sequence[Path], every: int, fps: float | None) -> Iterator[Unlabelled]:
    """Each image, and one in `every` frames of each video, or `fps` a second. What can't be read is reported."""
    for file in files:
        try:
            if is_image(file):
                read_header(file)  # refuses one past the limits before it is in memory
                yield _unlabelled(file, file.name, file.read_bytes(), file.absolute().parent)
            else:
                yield from _frames(file, every, fps)
        except (ImageError, SourceError) as error:
            log.warning("Left out: %s", error)


def _frames(file: Path, every: int, fps: float | None) -> Iterator[Unlabelled]:
    with closing(Video(Source("file", str(file), str(file)))) as video:
        for frame in islice(video.frames(fps), 0, None, 1 if fps else every):
            yield _unlabelled(file, frame_name(file.stem, frame.time), to_jpeg(frame.pixels), file.absolute())


def _unlabelled(origin: Path, name: str, content: bytes, home: Path) -> Unlabelled:
    place = place_in_sequence(home / name)
    return Unlabelled(origin, name, content, hashlib.sha256(content).hexdigest()[:16], place)
