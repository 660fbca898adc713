"""A camera's zones and classes, matched with what its model knows."""

from dataclasses import dataclass

from lmsdet.core.errors import ModelError
from lmsdet.data.class_names import match_names
from lmsdet.video.polygons import Polygon
from lmsdet.video.presence import Presence
from lmsdet.video.settings import Camera


@dataclass
class Guard:
    """One class in one zone. If it `alarms`, then `alarm` is the id of the latest one."""

    zone: str
    points: Polygon
    name: str
    label: int
    alarms: bool
    presence: Presence
    alarm: str = ""


def make_guards(name: str, camera: Camera, classes: tuple[str, ...]) -> list[Guard]:
    """Where no classes are named, a person alarms; and for a model that knows no person, all that is not noted."""

    def find(wanted: str) -> int:
        if not (places := match_names([wanted], classes)):
            raise ModelError(f"{name}: the model has no class {wanted!r}. Choose from: {', '.join(classes)}.")
        return places[wanted]

    usual = set(match_names(["person"], classes).values() or range(len(classes)))
    guards = []
    for title, own in camera.zones.items():
        zone = own.inheriting(camera)
        noted = set(map(find, zone.note))
        alarming = usual - noted if zone.classes is None else set(map(find, zone.classes))
        if not alarming | noted:
            raise ModelError(f"{name}: the zone {title!r} watches for nothing. Choose from: {', '.join(classes)}.")
        guards += [
            Guard(title, zone.points, classes[label], label, label in alarming, Presence(zone.confirm, zone.clear))
            for label in sorted(alarming | noted)
        ]
    return guards
