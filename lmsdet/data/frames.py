"""A video's frames saved as pictures to label."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lmsdet.core.files import StrPath
from lmsdet.core.images import write_image

EVERY = 5  # by default, one frame in this many is taken


class Saved(NamedTuple):
    written: list[Path]
    kept: list[Path]  # were there already


def frame_name(video: str, seconds: float) -> str:
    return f"{video}_{round(1000 * seconds):08d}.jpg"


def save_frames(frames: Iterable[tuple[np.ndarray, float]], folder: StrPath, name: str, every: int = 1) -> Saved:
    """Save one in `every` of the frames, each RGB pixels with its time in seconds, as `NAME_MILLISECONDS.jpg`.

    A picture that is there is kept, as it may have been labelled. The time in its name lets a denser run fill gaps.
    """
    saved = Saved([], [])
    for pixels, seconds in islice(frames, 0, None, every):
        path = Path(folder, frame_name(name, seconds))
        if path.exists():
            saved.kept.append(path)
        else:
            write_image(path, pixels)
            saved.written.append(path)
    return saved
