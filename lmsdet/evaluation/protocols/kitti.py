"""KITTI's 2D rules: AP at 40 recalls for cars, pedestrians and cyclists that are easy, moderate or hard."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from lmsdet.core.class_names import loosely
from lmsdet.core.errors import DatasetError
from lmsdet.evaluation.protocols.evaluation import Evaluation, Pairs, overlapping
from lmsdet.evaluation.protocols.ranking import Scores

POINTS = 40
CLASSES = {
    "car": (0.7, "van"),
    "pedestrian": (0.5, "personsitting"),
    "cyclist": (0.5, ""),
}  # overlap, and a class to ignore
Pair = tuple[int, int, float]  # a box, a detection and their overlap


class Level(NamedTuple):
    height: float  # an object counts if it is taller than this, and no more hidden or cut
    occlusion: int
    truncation: float


LEVELS = {"easy": Level(40, 0, 0.15), "moderate": Level(25, 1, 0.3), "hard": Level(25, 2, 0.5)}


class Tally(NamedTuple):
    """One class at one level. `hits` and `false` are what each detection, best first, adds to those counts."""

    images: np.ndarray
    hits: np.ndarray
    false: np.ndarray
    marks: np.ndarray  # the detections whose scores may serve as thresholds
    ends: np.ndarray  # for each mark, the last detection that scores as much
    truth_images: np.ndarray

    def ap(self, weights: np.ndarray) -> float:
        total, counts = int(weights[self.truth_images].sum()), weights[self.images]
        if not total:
            return np.nan
        ends = np.repeat(self.ends, counts[self.marks])
        ends = ends[_sampled(len(ends), total)]
        hits, false = np.cumsum(self.hits * counts)[ends], np.cumsum(self.false * counts)[ends]
        precision = hits / np.maximum(hits + false, 1)
        return float(np.maximum.accumulate(precision[:0:-1]).sum() / POINTS)


def score_kitti(evaluation: Evaluation) -> Scores:
    """The headline is the moderate level's, as on KITTI's own tables."""
    names = np.array([loosely(name) for name in evaluation.classes])
    scored = np.flatnonzero(np.isin(names, list(CLASSES)) & evaluation.known).tolist()
    if not scored:
        raise DatasetError(
            "KITTI's protocol scores Car, Pedestrian and Cyclist, and the dataset and the model share none of them. "
            "Choose another protocol."
        )
    occlusion, truncation = evaluation.column("occlusion"), evaluation.column("truncation")
    if np.isnan(occlusion).any():
        logging.getLogger("lmsdet").warning("These labels lack KITTI's occlusion, so height alone sets the levels.")
    heights = evaluation.truth.corners[:, 3] - evaluation.truth.corners[:, 1]
    pairs = overlapping(evaluation.found, evaluation.truth, min(overlap for overlap, _ in CLASSES.values()))
    tallies = {}
    for name, level in LEVELS.items():
        beyond = (heights <= level.height) | (occlusion > level.occlusion) | (truncation > level.truncation)
        tallies[name] = [
            _tally(evaluation, pairs, names, label, ~(beyond | evaluation.difficult), level) for label in scored
        ]

    def aps(level: str, weights: np.ndarray) -> np.ndarray:
        result = np.full(len(names), np.nan)
        result[scored] = [tally.ap(weights) for tally in tallies[level]]
        return result

    details = {level: aps(level, np.ones(len(evaluation.samples), int)) for level in LEVELS}
    return Scores(details["moderate"], details, lambda weights: aps("moderate", weights))


def _tally(
    evaluation: Evaluation, pairs: Pairs, names: np.ndarray, label: int, within: np.ndarray, level: Level
) -> Tally:
    overlap, ignored_class = CLASSES[names[label]]
    truth, found = evaluation.truth, evaluation.found
    counted = within & (truth.labels == label)
    short = found.corners[:, 3] - found.corners[:, 1] < level.height  # ignored, but may use up a box of any class
    takes_part = short | (found.labels == label)
    may_be_false = takes_part & ~short & ~evaluation.in_regions(lambda share: share > overlap)
    related = (truth.labels == label) | (names == ignored_class)[truth.labels]
    pairs = pairs.take((pairs.overlap > overlap) & takes_part[pairs.first] & related[pairs.second])
    hits, false, marked = np.zeros(len(short), int), may_be_false.astype(int), np.zeros(len(short), bool)
    for cluster in _clusters(pairs):
        for box, detection in _assign(cluster):
            marked[detection] = counted[box] and not short[detection]
        # The devkit matches anew at each threshold, by overlap; so each detection's effect is found by adding it.
        by_overlap = sorted(cluster, key=lambda pair: (pair[0], short[pair[1]], 0 if short[pair[1]] else -pair[2]))
        before = 0, 0
        for last in sorted({detection for _, detection, _ in cluster}):
            taken = list(_assign([pair for pair in by_overlap if pair[1] <= last]))
            now = sum(counted[b] and not short[d] for b, d in taken), sum(may_be_false[d] for _, d in taken)
            hits[last] += now[0] - before[0]
            false[last] -= now[1] - before[1]
            before = now
    rows = np.flatnonzero(takes_part)
    marks, falling = np.flatnonzero(marked[rows]), -evaluation.scores[rows]
    ends = falling.searchsorted(falling[marks], "right") - 1
    return Tally(found.images[rows], hits[rows], false[rows], marks, ends, truth.images[counted])


def _clusters(pairs: Pairs) -> Iterator[list[Pair]]:
    """The pairs in groups that share no box and no detection, each sorted by box and then by falling score."""
    leader: dict[int, int] = {}

    def lead(box: int) -> int:
        while leader.setdefault(box, box) != box:
            leader[box] = leader[leader[box]]
            box = leader[box]
        return box

    listed = list(zip(pairs.second.tolist(), pairs.first.tolist(), pairs.overlap.tolist(), strict=True))
    first_box: dict[int, int] = {}
    for box, detection, _ in listed:
        leader[lead(box)] = lead(first_box.setdefault(detection, box))
    clusters = defaultdict(list)
    for pair in sorted(listed):
        clusters[lead(pair[0])].append(pair)
    return iter(clusters.values())


def _assign(pairs: list[Pair]) -> Iterator[tuple[int, int]]:
    """Each box in turn takes the first of its detections that is still free."""
    taken = set()
    for box, choices in groupby(pairs, key=lambda pair: pair[0]):
        if (detection := next((d for _, d, _ in choices if d not in taken), None)) is not None:
            taken.add(detection)
            yield box, detection


def _sampled(hits: int, total: int) -> list[int]:
    """Which of the hits, best first, lie nearest to the recalls 0, 1/40 and so on. None serves twice."""
    places: list[int] = []
    place, recall = 0, 0.0
    while place < hits:
        place = min(max(place, int(recall * total) - 3), hits - 1)
        while place < hits - 1 and (place + 2) / total - recall < recall - (place + 1) / total:
            place += 1
        places.append(place)
        place, recall = place + 1, recall + 1 / POINTS
    return places
