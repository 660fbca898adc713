"""MOTChallenge's sequences: a folder with `img1/` and `gt/gt.txt`."""

from configparser import ConfigParser
from pathlib import Path
from typing import NamedTuple

import numpy as np

import lmsdet
from lmsdet.core.decoding import read_header


class Sequence(NamedTuple):
    """`ids` has the track of each box of each sample. A box that is not to be scored is marked difficult."""

    data: lmsdet.Dataset
    ids: list[np.ndarray]
    rate: float

    def parts(self) -> tuple[lmsdet.Dataset, lmsdet.Dataset]:
        """The first two thirds, to fit a model to, and the last, to score it on."""
        cut = len(self.data) * 2 // 3
        return self.data[:cut], self.data[cut:]


def read_sequence(folder: Path) -> Sequence:
    rows, frames = np.loadtxt(folder / "gt/gt.txt", delimiter=","), sorted((folder / "img1").iterdir())
    size = read_header(frames[0]).size()
    samples, ids = [], []
    for number, frame in enumerate(frames, 1):
        own = rows[rows[:, 0] == number]
        corner = own[:, 2:4] - 1
        boxes = np.hstack([corner, corner + own[:, 4:6]]).clip(0, size * 2).astype(np.float32)
        samples.append(lmsdet.Sample(frame, size, boxes, np.zeros(len(own), int), own[:, 6] == 0))
        ids.append(own[:, 1].astype(int))
    info = ConfigParser()
    info.read(folder / "seqinfo.ini")
    rate = info.getfloat("Sequence", "frameRate", fallback=25)
    return Sequence(lmsdet.Dataset(["person"], {"all": samples}), ids, rate)
