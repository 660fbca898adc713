"""A video's frames saved as images to label."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from lmsdet.core.errors import ImageError
from lmsdet.core.files import StrPath
from lmsdet.core.images import read_image, to_jpeg
from lmsdet.core.writing import no_file, write_file
from lmsdet.video.frames import Frame

EVERY = 5  # by default, one frame in this many is taken
SAME_FRAME = 4  # levels out of 255, by which two releases of a decoder may differ


class Saved(NamedTuple):
    written: list[Path]
    kept: list[Path]  # were there already


def frame_name(video: str, seconds: float) -> str:
    return f"{video}_{round(1000 * seconds):08d}.jpg"


def save_frames(frames: Iterable[Frame], folder: StrPath, name: str, every: int = 1) -> Saved:
    """Save one in `every` of the frames as `NAME_MILLISECONDS.jpg`. The time lets a denser run fill the gaps.

    A file that is there stays, as it may have been labelled. If it shows something else, it is another video's, and
    this one goes on as `NAME-2`.
    """
    saved, number = Saved([], []), 1
    for frame in islice(frames, 0, None, every):
        content = to_jpeg(frame.pixels)
        while True:
            path = Path(folder, frame_name(name if number == 1 else f"{name}-{number}", frame.time))
            if not path.exists() or _shows(path, content):
                break
            number += 1
        if path.exists():
            saved.kept.append(path)
        else:
            write_file(path, content, no_file)
            saved.written.append(path)
    return saved


def _shows(path: Path, jpeg: bytes) -> bool:
    try:
        stored = read_image(path).pixels
    except ImageError:
        return False
    wanted = np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB))
    return stored.shape == wanted.shape and cv2.norm(stored, wanted, cv2.NORM_INF) <= SAME_FRAME
