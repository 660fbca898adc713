"""Images that are the frames of a video. Neighbours are nearly the same image, so a split takes them in runs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from lmsdet.core.errors import ImageError
from lmsdet.core.images import read_image

SHORTEST_CUT = 7  # a sequence of fewer frames is not cut into runs
FRAMES_A_RUN = 200  # a long video gives several runs, so that both splits see all hours of it
MOST_RUNS = 5
THUMBNAIL = (16, 16)
ALIKE = 0.85  # the correlation of two thumbnails

_LAST_NUMBER = re.compile(r"(.*?)(\d+)(\D*)", re.DOTALL)
# As `lmsdet frames`, CVAT, Roboflow and VLC name them. A date has eight digits too, but no 0 in front.
_FRAME_NAME = re.compile(r"_0\d{7}$|frame|_(mp4|avi|mov|mkv)-\d|vlcsnap", re.IGNORECASE)


class Place(NamedTuple):
    """Where an image stands among those whose names differ by a number alone."""

    sequence: str
    number: int


def place_in_sequence(path: Path) -> Place:
    stem = path.stem.partition(".rf.")[0]
    match = _LAST_NUMBER.fullmatch(stem)
    before, number, after = match.groups() if match else (stem, "0", "")
    return Place(f"{path.parent}/{before}#{after}", int(number))


def find_videos(images: Iterable[Path]) -> list[list[Path]]:
    """The frames of each, in order. Photos are numbered too, so the names must say so or neighbours look alike."""
    sequences = defaultdict(list)
    for place, path in sorted((place_in_sequence(path), path) for path in images):
        sequences[place.sequence].append(path)
    long = [paths for paths in sequences.values() if len(paths) >= SHORTEST_CUT]
    return [paths for paths in long if _FRAME_NAME.search(paths[0].stem) or _neighbours_look_alike(paths)]


def ends_of_runs[Item](frames: Sequence[Item], count: int) -> list[Item]:
    """`count` frames: the last, or of a long video the last of each of several equal parts."""
    runs = min(max(len(frames) // FRAMES_A_RUN, 1), MOST_RUNS)
    chosen: list[Item] = []
    for run in range(1, runs + 1):
        end, length = len(frames) * run // runs, count * run // runs - len(chosen)
        chosen += frames[end - length : end]
    return chosen


def _neighbours_look_alike(paths: Sequence[Path]) -> bool:
    """In two of three places."""
    first, middle, last = (paths[len(paths) * quarter // 4 :][:2] for quarter in (1, 2, 3))
    votes = _alike(*first) + _alike(*last)
    return votes == 2 or (votes == 1 and _alike(*middle))


def _alike(*pair: Path) -> bool:
    try:
        small = [read_image(path, at_least=THUMBNAIL).pixels for path in pair]
    except ImageError:
        return False
    first, second = (cv2.resize(pixels, THUMBNAIL, interpolation=cv2.INTER_AREA).mean(2).ravel() for pixels in small)
    return bool(min(first.std(), second.std()) > 1 and np.corrcoef(first, second)[0, 1] > ALIKE)
