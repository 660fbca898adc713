"""Home Assistant: each camera as a device that it discovers over MQTT, and each zone's state as retained messages."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from lmsdet import __version__
from lmsdet.monitoring.events import Event
from lmsdet.monitoring.planning import Rules
from lmsdet.monitoring.sinks.mqtt import Publisher

DISCOVERY = "homeassistant"


def slug(name: str) -> str:
    """Fit for a topic's level and an id. A name that had to change gets a hash, so that no two meet."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", name)
    return name if plain == name else f"{plain}_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}"


class HomeAssistant:
    """A zone's class has TOPIC/CAMERA/ZONE/CLASS/occupancy, /count and /image, and a camera TOPIC/CAMERA/status."""

    def __init__(self, publisher: Publisher, rules: Mapping[str, Rules]) -> None:
        self._publisher = publisher
        for camera, own in rules.items():
            places = [(rule.title, rule.name) for rule in own.zones if rule.alarms]
            device = slug(self._topic(camera))
            publisher.retain(f"{DISCOVERY}/device/{device}/config", json.dumps(self._discovery(device, camera, places)))
            publisher.retain(f"{self._topic(camera)}/status", "online")
            for zone, name in places:
                publisher.retain(f"{self._topic(camera, zone, name)}/occupancy", "OFF")
                publisher.retain(f"{self._topic(camera, zone, name)}/count", "0")

    def write(self, event: Event) -> None:
        kind, retain = event["type"], self._publisher.retain
        if kind in ("signal_lost", "signal_back"):
            retain(f"{self._topic(event['camera'])}/status", "offline" if kind == "signal_lost" else "online")
        if kind not in ("start", "end", "enter", "leave"):
            return
        topic = self._topic(event["camera"], event["zone"], event["name"])
        if kind in ("enter", "leave"):
            retain(f"{topic}/count", str(event["count"]))
        elif kind == "start" or event["reason"] == "clear":  # no other end shows that the zone is clear
            retain(f"{topic}/occupancy", "ON" if kind == "start" else "OFF")
        if event.get("snapshot"):
            with suppress(OSError):
                retain(f"{topic}/image", Path(event["snapshot"]).read_bytes())

    def _topic(self, *names: str) -> str:
        return "/".join([self._publisher.topic, *map(slug, names)])

    def _discovery(self, device: str, camera: str, places: list[tuple[str, str]]) -> dict[str, Any]:
        components: dict[str, dict[str, str]] = {}
        for zone, name in places:
            topic = self._topic(camera, zone, name)
            entities = {
                "occupancy": {"platform": "binary_sensor", "device_class": "occupancy"},
                "count": {"platform": "sensor", "state_class": "measurement"},
                "image": {"platform": "image", "content_type": "image/jpeg"},
            }
            for part, entity in entities.items():
                identifier = slug(f"{topic}/{part}")
                entity["image_topic" if part == "image" else "state_topic"] = f"{topic}/{part}"
                components[identifier] = entity | {"name": f"{zone} {name} {part}", "unique_id": identifier}
        return {
            "device": {"identifiers": [device], "name": camera, "manufacturer": "lmsdet"},
            "origin": {"name": "lmsdet", "sw_version": __version__},
            "availability": [{"topic": self._publisher.status_topic}, {"topic": f"{self._topic(camera)}/status"}],
            "availability_mode": "all",
            "components": components,
        }
