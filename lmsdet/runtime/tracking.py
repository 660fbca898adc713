"""Following each object from frame to frame, in ByteTrack's way: a weak detection continues a track but starts none.

Place decides which pairs of track and detection are possible, and colour helps to choose among them.

The tracking libraries need SciPy and a second OpenCV, which a small device can do without. They also count in frames,
while a live source's come unevenly.
"""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lmsdet.core import boxes as bx
from lmsdet.core.detections import Detections
from lmsdet.core.images import LoadedImage
from lmsdet.runtime.appearance import colour_distances, colours_in

WEAK = 0.5  # of the confidence that starts a track: the least that continues one
SEVERAL = 3  # frames
STRONG_IOU, WEAK_IOU = 0.3, 0.4
SAME_OBJECT = 0.7  # a box with this share inside one that was just matched starts no track
MEMORY = 3.0  # seconds, for which a lost track may be found again
# In an object's sides, and seconds:
NOISE, FIRST_SPEED, ACCELERATION = 0.12, 1.0, 0.15
REACH, TOP_SPEED, MOST_REACH = 0.3, 2.0, 4.0
HIDDEN_SPEED = 0.5  # at which an object may stray from its expected path while it is not seen
LIKE_SIZE = 1.5  # times
LIKE_COLOUR = 0.25  # the colour distance under which a lost object is recognised
COLOUR_WEIGHT = 4.0
COLOUR_FRAMES = 20  # over which a track's colours are averaged


class Track:
    """A Kalman filter on a box's centre and sides. The four share one covariance, as they have the same noise."""

    def __init__(
        self, number: int, label: int, box: np.ndarray, score: float, colours: np.ndarray, time: float
    ) -> None:
        self.id, self.label, self.time, self.misses = number, label, time, 0
        self.last_box, self._best_scores = box, [score]
        self.colours, self._hits = colours, 1
        self._state = np.array([_centre_and_sides(box), np.zeros(4)])  # and their speeds
        self._covariance = np.diag([NOISE**2, FIRST_SPEED**2])

    @property
    def confidence(self) -> float:
        """What it has reached in `SEVERAL` frames, so that one lucky score counts for nothing."""
        return self._best_scores[0] if len(self._best_scores) == SEVERAL else 0

    def box_at(self, time: float) -> np.ndarray:
        position, speed = self._state
        return bx.from_centres(position[:2] + speed[:2] * (time - self.time), position[2:])

    def is_lost(self, time: float) -> bool:
        """However slowly frames come, a track outlasts a few. One that is not confirmed outlasts no more."""
        return self.misses >= SEVERAL and (not self.confidence or time - self.time > MEMORY)

    def update(self, box: np.ndarray, score: float, colours: np.ndarray, time: float) -> None:
        step = time - self.time
        motion = np.array([[1, step], [0, 1]])
        drift = ACCELERATION**2 * np.array([[step**3 / 3, step**2 / 2], [step**2 / 2, step]])
        state, covariance = motion @ self._state, motion @ self._covariance @ motion.T + drift
        gain = covariance[:, 0] / (covariance[0, 0] + NOISE**2)
        self._state = state + np.outer(gain, _centre_and_sides(box) - state[0])
        self._covariance = covariance - np.outer(gain, covariance[0])
        self.time, self.misses, self.last_box = time, 0, box
        self._hits += 1
        self.colours = self.colours + (colours - self.colours) / min(self._hits, COLOUR_FRAMES)
        keep = heapq.heappushpop if len(self._best_scores) == SEVERAL else heapq.heappush
        keep(self._best_scores, score)


class Pairs(NamedTuple):
    """T tracks, with the boxes that they are `expected` to have at `time`, and N detections. `unlike` is (T, N)."""

    tracks: Sequence[Track]
    expected: np.ndarray
    boxes: np.ndarray
    unlike: np.ndarray
    time: float


Affinity = Callable[[Pairs], np.ndarray]  # (T, N), above 0 where a pair is possible


class Tracker:
    """`score` is the confidence that starts a track: one for all classes, or one for each label."""

    def __init__(self, score: float | np.ndarray) -> None:
        self._score = np.asarray(score, np.float32)
        self._count = 0
        self.tracks: dict[int, Track] = {}

    def update(self, found: Detections, image: LoadedImage, time: float) -> Detections:
        """Those of a frame's detections that belong to a track, with its id."""
        least = self._score[found.labels] if self._score.ndim else self._score
        strong = found.scores >= least
        weak = ~strong & (found.scores >= WEAK * least)
        ids = np.zeros(len(found), int)
        colours = colours_in(image, found.boxes)
        for wanted, affinity in ((strong, _overlap(STRONG_IOU)), (weak, _overlap(WEAK_IOU)), (strong, _nearness)):
            self._match(found, colours, np.flatnonzero(wanted & (ids == 0)), ids, affinity, time)

        for track in self.tracks.values():
            track.misses += 1
        for row in np.flatnonzero(ids):
            self.tracks[ids[row]].update(found.boxes[row], float(found.scores[row]), colours[row], time)
        self.tracks = {number: track for number, track in self.tracks.items() if not track.is_lost(time)}

        for row in np.flatnonzero(strong & (ids == 0)):
            box, label = found.boxes[row], int(found.labels[row])
            if not _repeats(box, found.boxes[(ids > 0) & (found.labels == label)]):
                ids[row] = self._count = self._count + 1
                self.tracks[self._count] = Track(self._count, label, box, float(found.scores[row]), colours[row], time)
        return replace(found, ids=ids)[ids > 0]

    def _match(
        self, found: Detections, colours: np.ndarray, rows: np.ndarray, ids: np.ndarray, affinity: Affinity, time: float
    ) -> None:
        """Give `rows` the ids of tracks that are still free, the best pairs first."""
        taken = set(ids.tolist())
        tracks = [track for track in self.tracks.values() if track.id not in taken]
        if not tracks or not len(rows):
            return
        expected = np.array([track.box_at(time) for track in tracks])
        same_class = np.array([track.label for track in tracks])[:, None] == found.labels[rows]
        unlike = colour_distances(np.array([track.colours for track in tracks]), colours[rows])
        table = affinity(Pairs(tracks, expected, found.boxes[rows], unlike, time)) * same_class
        table *= np.exp(-COLOUR_WEIGHT * unlike)
        pairs = np.argwhere(table > 0)
        for place, column in pairs[np.argsort(-table[table > 0], kind="stable")].tolist():
            if tracks[place].id not in taken and not ids[rows[column]]:
                ids[rows[column]] = tracks[place].id
                taken.add(tracks[place].id)


def _overlap(least: float) -> Affinity:
    def affinity(pairs: Pairs) -> np.ndarray:
        overlap = bx.pairwise_iou(pairs.expected, pairs.boxes)
        return overlap * (overlap > least)

    return affinity


def _nearness(pairs: Pairs) -> np.ndarray:
    """For an object that moves further than its own width between two frames, turns on the spot, or was hidden."""
    missed = np.array([track.misses for track in pairs.tracks])[:, None]
    unseen_for = np.array([pairs.time - track.time for track in pairs.tracks])[:, None]
    latest = np.where(missed, pairs.expected, [track.last_box for track in pairs.tracks])
    before, now = _centre_and_sides(latest)[:, None], _centre_and_sides(pairs.boxes)
    size_before, size_now = before[..., 2:].max(-1), now[..., 2:].max(-1)
    distance = np.linalg.norm(now[..., :2] - before[..., :2], axis=-1) / size_before
    in_a_frame = TOP_SPEED * unseen_for / (missed + 1)
    while_hidden = HIDDEN_SPEED * unseen_for * (pairs.unlike < LIKE_COLOUR)
    reach = np.minimum(REACH + np.maximum(in_a_frame, while_hidden), MOST_REACH)
    return (reach - distance) * (abs(np.log(size_now / size_before)) < np.log(LIKE_SIZE))


def _repeats(box: np.ndarray, others: np.ndarray) -> bool:
    """Whether it is a second, looser or tighter box on an object that has a track."""
    smaller = np.minimum(bx.area(box), bx.area(others))
    return bool(((bx.intersection(box, others) > SAME_OBJECT * smaller) & (bx.iou(box, others) > 0.3)).any())


def _centre_and_sides(boxes: np.ndarray) -> np.ndarray:
    sides = np.maximum(boxes[..., 2:] - boxes[..., :2], 1e-3)
    return np.concatenate([boxes[..., :2] + sides / 2, sides], axis=-1)
