"""A camera's settings, matched with what its model knows."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from lmsdet.core.class_names import match_names
from lmsdet.core.detections import Detections
from lmsdet.core.errors import ModelError
from lmsdet.core.sizes import Size
from lmsdet.monitoring.crops import crops, tiles
from lmsdet.monitoring.rules import LineRule, ZoneRule
from lmsdet.monitoring.settings import Camera, Line, Zone


class Model(NamedTuple):
    """`detect` takes RGB pixels and the least confidence.

    `tile` gives the tile for a frame's size, if there are any.
    """

    classes: tuple[str, ...]
    detect: Callable[[np.ndarray, float], Detections]
    score: float  # for a class that the settings give none
    tile: Callable[[Size], Size] | None = None


class Rules:
    """Where no classes are named, a person alarms; and for a model that knows no person, all that is not noted."""

    def __init__(self, camera: Camera, model: Model) -> None:
        self._model = model
        self.zones: list[ZoneRule] = []
        self.lines: list[LineRule] = []
        for title, own in camera.zones.items():
            zone = own.inheriting(camera)
            noted = self._labels(zone.note)
            alarming = self._watched(zone, noted)
            if not alarming | noted:
                raise ModelError(f"the zone {title!r} watches for nothing. Choose from: {', '.join(model.classes)}.")
            for label in sorted(alarming | noted):
                score = self._score(zone, label)
                self.zones.append(ZoneRule(title, zone, model.classes[label], label, score, label in alarming))
        for title, own_line in camera.lines.items():
            line = own_line.inheriting(camera)
            for label in sorted(self._watched(line, set())):
                self.lines.append(LineRule(title, line, model.classes[label], label, self._score(line, label)))

    def least_scores(self) -> np.ndarray:
        """For each label, the lowest threshold of its rules; infinite if it has none."""
        least = np.full(len(self._model.classes), np.inf)
        for label, score in [(rule.label, rule.score) for rule in self.zones + self.lines]:
            least[label] = min(least[label], score)
        return least

    def _watched(self, place: Zone | Line, noted: set[int]) -> set[int]:
        if place.classes is not None:
            return self._labels(place.classes)
        classes = self._model.classes
        return set(match_names(["person"], classes).values() or range(len(classes))) - noted

    def _score(self, place: Zone | Line, label: int) -> float:
        if not isinstance(place.score, dict):
            return place.score or self._model.score
        by_label = {self._label(name): score for name, score in place.score.items()}
        return by_label.get(label, self._model.score)

    def _labels(self, names: Sequence[str]) -> set[int]:
        return set(map(self._label, names))

    def _label(self, name: str) -> int:
        if not (places := match_names([name], self._model.classes)):
            raise ModelError(f"the model has no class {name!r}. Choose from: {', '.join(self._model.classes)}.")
        return places[name]


def closer_looks(camera: Camera, model: Model) -> Callable[[Size], np.ndarray]:
    """From a frame's size to the windows that are searched beside it, int (W, 4)."""
    places = [zone.points for zone in camera.zones.values()] + [line.points for line in camera.lines.values()]
    if tile := model.tile:
        return cache(lambda size: tiles(places, size, tile(size)))
    return cache(lambda size: crops(places if camera.crop else [], size))
