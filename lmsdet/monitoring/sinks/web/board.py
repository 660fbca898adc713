"""What the server tells: the cameras' state, and the recent events."""

import json
import os
import time
from collections import Counter, deque
from contextlib import suppress
from pathlib import Path
from typing import Any

from lmsdet.monitoring.events import Event
from lmsdet.monitoring.monitor import Monitor
from lmsdet.monitoring.sinks.mqtt import Publisher
from lmsdet.monitoring.sinks.retention import OWN_NAME

RECENT = 50
SHOWN = ("enter", "loiter", "cross", "seen", "signal_lost")
LOG_TAIL = 2**18  # bytes
HUNG_SECONDS = 10.0


class Board:
    """A sink. It starts with the last events of the log at `events`."""

    def __init__(self, events: Path | None, publisher: Publisher | None) -> None:
        self.monitors: list[Monitor] = []
        self.publisher = publisher
        self.totals = Counter[tuple[str, str]]()  # by camera and type
        self._recent = deque[Event](maxlen=RECENT)
        if events and events.is_file():
            self._recall(events)

    def write(self, event: Event) -> None:
        self.totals[event["camera"], event["type"]] += 1
        if event["type"] in SHOWN:
            self._recent.append(event)

    def state(self) -> dict[str, Any]:
        """With no path of this machine in it."""
        events = [
            event | {kind: self.file_of(event["id"], kind) is not None for kind in ("snapshot", "clip")}
            for event in reversed(self._recent.copy())
        ]
        return {"cameras": list(map(_camera, self.monitors)), "events": events, "broker": self.broker()}

    def broker(self) -> str | None:
        if not self.publisher:
            return None
        return "away" if self.publisher.trouble else "ok"

    def file_of(self, identifier: str, kind: str) -> Path | None:
        """A recent event's snapshot or clip, if it is still there."""
        name = next((event.get(kind) for event in self._recent.copy() if event["id"] == identifier), None)
        path = Path(name) if isinstance(name, str) else Path()
        return path if OWN_NAME.fullmatch(path.name) and path.is_file() else None

    def _recall(self, events: Path) -> None:
        with events.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - LOG_TAIL, 0))
            for line in file:
                with suppress(ValueError, KeyError, TypeError):  # a torn line
                    event = json.loads(line)
                    if event["type"] in SHOWN and event["id"]:
                        self._recent.append(event)


def signal_of(monitor: Monitor) -> str:
    patience = HUNG_SECONDS + monitor.camera.stalled + 1 / (monitor.camera.fps or 1)
    return monitor.fault or ("hung" if time.monotonic() - monitor.updated_at > patience else "ok")


def _camera(monitor: Monitor) -> dict[str, Any]:
    zones = [rule for rule in monitor.rules.zones if rule.alarms]
    return {
        "name": monitor.name,
        "signal": signal_of(monitor),
        "frames": monitor.frames,
        "zones": [{"zone": r.title, "name": r.name, "alarm": r.in_alarm, "count": r.count} for r in zones],
        "lines": [{"line": r.title, "name": r.name, "totals": dict(r.totals)} for r in monitor.rules.lines],
    }
