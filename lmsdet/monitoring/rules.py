"""From tracked objects to what happens in a zone or at a line."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lmsdet.core.detections import Detections
from lmsdet.monitoring.debouncer import Debouncer
from lmsdet.monitoring.events import new_id
from lmsdet.monitoring.geometry import crosses, direction, feet, offset_from, stands_in
from lmsdet.monitoring.settings import Line, Zone
from lmsdet.runtime.tracking import Track

CLEAR_OF_LINE = 0.1  # of an object's longer side, so that one who stands on a line does not keep crossing it


class Scene(NamedTuple):
    """What was tracked in a frame. Unless it is `fresh`, an object's absence from it proves nothing."""

    time: float
    size: tuple[int, int]
    found: Detections
    tracks: Mapping[int, Track]  # by id, also those that are not in this frame
    fresh: bool


class Change(NamedTuple):
    """An event's type and its own fields. `since` is on the frames' clock."""

    type: str
    facts: dict[str, Any]


@dataclass
class Visit:
    """One tracked object in one zone."""

    debouncer: Debouncer
    seen_outside: bool = False
    has_loitered: bool = False


class ZoneRule:
    """One class in one zone. If it `alarms`, then `alarm` is the id of the latest one; if not, it is only `seen`."""

    def __init__(self, title: str, zone: Zone, name: str, label: int, score: float, alarms: bool) -> None:
        self.title, self.zone, self.name, self.label, self.score, self.alarms = title, zone, name, label, score, alarms
        self.debouncer = Debouncer(zone.confirm, zone.clear)
        self.alarm = ""
        self._visits: dict[int, Visit] = {}

    @property
    def in_alarm(self) -> bool:
        return self.alarms and self.debouncer.open

    @property
    def count(self) -> int:
        """Of the objects that have entered and not left."""
        return sum(visit.debouncer.open for visit in list(self._visits.values()))  # a copy, as any thread may ask

    def update(self, scene: Scene) -> Iterator[Change]:
        """An alarm's `start` comes before its first `enter`, and its `end` after the last `leave`."""
        inside, confident = self._inside(scene)
        if len(inside) and self.debouncer.hit(scene.time, may_start=bool(confident.any())):
            yield self._start(inside)
        if self.alarms:
            for row in range(len(inside)):
                yield from self._present(inside[row], confident[row], scene.time)
            for number in sorted(self._visits.keys() - set(np.asarray(inside.ids).tolist())):
                yield from self._absent(number, scene)
        if not len(inside) and _ends(self.debouncer, scene):
            yield from self.finish("clear")

    def interrupt(self) -> None:
        for debouncer in (self.debouncer, *(visit.debouncer for visit in self._visits.values())):
            debouncer.interrupt()

    def finish(self, reason: str) -> Iterator[Change]:
        for number in [number for number, visit in self._visits.items() if visit.debouncer.open]:
            yield self._leave(number, reason)
        if self.alarm:
            alarm, self.alarm = self.alarm, ""
            yield Change("end", {**self._place, "reason": reason, "duration": self.debouncer.duration, "alarm": alarm})

    @property
    def _place(self) -> dict[str, Any]:
        return {"zone": self.title, "name": self.name}

    def _inside(self, scene: Scene) -> tuple[Detections, np.ndarray]:
        """The objects in the zone that are confident now or have been, and which have been so over several frames."""
        found, zone = scene.found, self.zone
        wanted = _of_interest(scene, self.label, zone) & stands_in(zone.points, found.boxes, scene.size)
        confident = _confident(scene, self.score)
        wanted &= confident | (found.scores >= np.float32(self.score))
        return found[wanted], confident[wanted]

    def _start(self, inside: Detections) -> Change:
        facts = self._place | _facts(inside[inside.scores.argmax()])
        del facts["track"]
        facts |= {"count": len(inside), "since": self.debouncer.first}
        if not self.alarms:
            return Change("seen", facts)
        self.alarm = new_id()
        return Change("start", facts | {"alarm": self.alarm})

    def _present(self, one: Detections, confident: bool, time: float) -> Iterator[Change]:
        facts = self._place | _facts(one)
        visit = self._visits.setdefault(facts["track"], Visit(Debouncer(self.zone.confirm, self.zone.clear)))
        visit.seen_outside = False
        if visit.debouncer.hit(time, may_start=confident and self.debouncer.open):
            yield Change("enter", facts | {"count": self.count, "since": visit.debouncer.first, "alarm": self.alarm})
        stayed = visit.debouncer.duration
        if self.zone.loiter and visit.debouncer.open and stayed >= self.zone.loiter and not visit.has_loitered:
            visit.has_loitered = True
            yield Change("loiter", facts | {"duration": stayed, "alarm": self.alarm})

    def _absent(self, number: int, scene: Scene) -> Iterator[Change]:
        visit = self._visits[number]
        visit.seen_outside |= number in np.asarray(scene.found.ids)
        if _ends(visit.debouncer, scene):
            yield self._leave(number, "left" if visit.seen_outside else "lost")
        elif visit.debouncer.idle:
            del self._visits[number]

    def _leave(self, number: int, reason: str) -> Change:
        duration = self._visits.pop(number).debouncer.duration
        facts = {"track": number, "reason": reason, "duration": duration, "count": self.count, "alarm": self.alarm}
        return Change("leave", self._place | facts)


class LineRule:
    """One class at one line. `totals` counts its crossings by direction."""

    def __init__(self, title: str, line: Line, name: str, label: int, score: float) -> None:
        self.title, self.line, self.name, self.label, self.score = title, line, name, label, score
        self.totals = Counter[str]()
        self._last_clear: dict[int, np.ndarray] = {}  # by track: where it last stood clear of the line

    def update(self, scene: Scene) -> Iterator[Change]:
        self._last_clear = {number: foot for number, foot in self._last_clear.items() if number in scene.tracks}
        ends = np.multiply(self.line.points, scene.size)
        confident = _confident(scene, self.score)
        for row in np.flatnonzero(_of_interest(scene, self.label, self.line)):
            one = scene.found[row]
            (foot,), facts = feet(one.boxes), _facts(one)
            if abs(offset_from(ends, foot)) < CLEAR_OF_LINE * one.xywh[0, 2:].max():
                continue
            before = self._last_clear.setdefault(facts["track"], foot)
            if not confident[row]:  # a crossing is told once the track is
                continue
            self._last_clear[facts["track"]] = foot
            if crosses(ends, np.array([before, foot])):
                way = direction(ends, foot)
                self.totals[way] += 1
                yield Change("cross", {"line": self.title, **facts, "direction": way, "total": self.totals[way]})


def _ends(debouncer: Debouncer, scene: Scene) -> bool:
    """Count an absence. Against what has started, only a fresh frame counts."""
    return (scene.fresh or not debouncer.open) and debouncer.miss(scene.time) is not None


def _of_interest(scene: Scene, label: int, place: Zone | Line) -> np.ndarray:
    sizes = scene.found.xywh[:, 2:].max(1, initial=0) / scene.size[1]
    return (scene.found.labels == label) & (sizes >= place.min_size) & (sizes <= (place.max_size or np.inf))


def _confident(scene: Scene, score: float) -> np.ndarray:
    confidences = [scene.tracks[number].confidence for number in np.asarray(scene.found.ids)]
    return np.array(confidences, np.float32) >= np.float32(score)


def _facts(one: Detections) -> dict[str, Any]:
    (facts,) = one.to_list()
    facts["track"] = facts.pop("id")
    return facts
