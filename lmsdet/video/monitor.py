"""One camera's events, from what was found in its frames."""

import time
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from lmsdet.core.detections import Detections
from lmsdet.video.events import Sink, new_id
from lmsdet.video.frames import Frame
from lmsdet.video.overlay import annotate
from lmsdet.video.polygons import stands_in
from lmsdet.video.recorder import Recorder
from lmsdet.video.rules import Guard
from lmsdet.video.snapshots import Snapshots


@dataclass
class Monitor:
    """`fault` is why there is no view at present, or None."""

    name: str
    live: bool
    guards: list[Guard]
    sink: Sink
    snapshots: Snapshots | None = None
    recorder: Recorder | None = None
    fault: str | None = None
    frames: int = 0
    _position: float = 0.0
    _lag: float = 0.0
    _lost_at: float = 0.0
    _beat: tuple[float, int] = field(default_factory=lambda: (time.monotonic(), 0))

    def observe(self, frame: Frame, found: Detections, fresh: bool = True) -> None:
        """Something seen always counts. Nothing seen counts only in a `fresh` frame, with the signal good."""
        self.frames, self._position = self.frames + 1, frame.time
        self._lag = max(self._lag, self._now() - frame.time)
        found = found[np.isin(found.labels, [guard.label for guard in self.guards])]
        started = []
        for guard in self.guards:
            inside = found[(found.labels == guard.label) & stands_in(guard.points, found.boxes, frame.size)]
            if len(inside):
                if guard.presence.hit(frame.time):
                    started.append((guard, inside))
            elif fresh and not self.fault:
                if guard.presence.miss(frame.time):
                    self._end(guard, "clear")
            elif not guard.presence.open:
                guard.presence.miss(frame.time)
        for guard, inside in started:
            self._start(guard, frame, inside)
        if self.recorder:
            self.recorder.write(self._annotated(frame, found), frame.time)

    def signal(self, fault: str | None) -> None:
        """Say how the view is. `signal_lost` and `signal_back` take turns."""
        before, self.fault = self.fault, fault
        if bool(fault) == bool(before):
            return
        for guard in self.guards:
            guard.presence.interrupt()
        if fault:
            self._lost_at = self._now()
            self._emit("signal_lost", reason=fault, open=self._open_alarms())
        else:
            self._emit("signal_back", duration=round(self._now() - self._lost_at, 3))

    def heartbeat(self) -> None:
        (then, frames), now = self._beat, time.monotonic()
        fps = round((self.frames - frames) / max(now - then, 1e-3), 1)
        self._emit("heartbeat", signal=self.fault or "ok", open=self._open_alarms(), fps=fps, lag=round(self._lag, 3))
        self._beat, self._lag = (now, self.frames), 0.0

    def finish(self, reason: str) -> None:
        """The watch is over, which does not make a zone clear: `reason` says so."""
        for guard in self.guards:
            if guard.presence.open:
                self._end(guard, reason)

    def _start(self, guard: Guard, frame: Frame, inside: Detections) -> None:
        best = inside[inside.scores.argmax()].to_list()[0]
        facts = {"zone": guard.zone, **best, "count": len(inside), "since": self._stamp(guard.presence.first)}
        if not guard.alarms:
            return self._emit("seen", **facts)
        guard.alarm = new_id()
        snapshot = self.snapshots and self.snapshots.save(self._annotated(frame, inside), guard.alarm)
        self._emit("start", **facts, alarm=guard.alarm, snapshot=snapshot)

    def _end(self, guard: Guard, reason: str) -> None:
        if guard.alarms:
            duration = round(guard.presence.last - guard.presence.first, 3)
            self._emit("end", zone=guard.zone, name=guard.name, reason=reason, duration=duration, alarm=guard.alarm)

    def _emit(self, kind: str, **facts: Any) -> None:
        self.sink({"type": kind, "time": self._stamp(self._now()), "camera": self.name, **facts, "id": new_id()})

    def _open_alarms(self) -> list[str]:
        return [guard.alarm for guard in self.guards if guard.alarms and guard.presence.open]

    def _annotated(self, frame: Frame, found: Detections) -> np.ndarray:
        stamp = self._stamp(frame.time)
        when = f"{datetime.fromtimestamp(stamp).astimezone():%F %T %Z}" if self.live else timedelta(seconds=int(stamp))
        zones = {guard.zone: guard.points for guard in self.guards}
        alarmed = {guard.zone for guard in self.guards if guard.alarms and guard.presence.open}
        return annotate(frame.pixels, zones, alarmed, found, f"{self.name}  {when}  {self.fault or ''}".strip())

    def _now(self) -> float:
        """On the frames' clock, which no change of the system's time can move."""
        return time.monotonic() if self.live else self._position

    def _stamp(self, moment: float) -> float:
        return round(moment + time.time() - time.monotonic() if self.live else moment, 3)
