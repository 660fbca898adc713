"""`Monitor`: one camera's chain. `detect` and then `update` take a frame from the motion gate to the sinks."""

import time
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from lmsdet.core.detections import Detections
from lmsdet.core.images import LoadedImage
from lmsdet.monitoring.events import Sink, new_id
from lmsdet.monitoring.geometry import stands_in
from lmsdet.monitoring.motion import MotionGate
from lmsdet.monitoring.overlay import View
from lmsdet.monitoring.planning import Model, Rules, closer_looks
from lmsdet.monitoring.rules import Change, Scene
from lmsdet.monitoring.settings import Camera
from lmsdet.monitoring.sinks.clips import Clips
from lmsdet.monitoring.sinks.recording import Recording
from lmsdet.monitoring.sinks.snapshots import Snapshots
from lmsdet.runtime.tracking import WEAK, Tracker
from lmsdet.runtime.windows import search
from lmsdet.video.frames import Frame

SAME_OBJECT = 0.45  # the IoU at which two looks have found one object
WITH_SNAPSHOT = ("start", "enter", "loiter")
WITH_CLIP = ("start", "enter")


class Outputs(NamedTuple):
    events: Sink
    snapshots: Snapshots | None = None
    clips: Clips | None = None
    recording: Recording | None = None


class Monitor:
    """`fault` is why there is no view at present, or None. `view` is the latest frame, with what is in it."""

    def __init__(self, name: str, camera: Camera, model: Model, rules: Rules, live: bool, outputs: Outputs) -> None:
        self.name, self.camera, self.rules, self.live = name, camera, rules, live
        self._model, self._outputs = model, outputs
        self._windows = closer_looks(camera, model)
        self._gate = MotionGate(camera.masks) if camera.motion else None
        self._scores = rules.least_scores()
        self._tracker = Tracker(self._scores)
        self.fault: str | None = None
        self.view: View | None = None
        self.frames = self.searched = 0
        self.lag = 0.0  # of the latest frame
        self.updated_at = time.monotonic()
        self._position = self._worst_lag = self._lost_at = 0.0
        self._last_heartbeat = time.monotonic(), 0

    def detect(self, frame: Frame) -> Detections | None:
        """None if the motion gate skips the frame."""
        windows = self._windows(frame.size)
        if self._gate:
            tracked = np.reshape([track.box_at(frame.time) for track in self._tracker.tracks.values()], (-1, 4))
            awaits_clear = any(rule.debouncer.awaits_end for rule in self.rules.zones)
            selected = self._gate.select(frame, windows, tracked, everything=awaits_clear)
            if selected is None:
                return None
            windows = selected
        least = WEAK * self._scores.min()
        # A box that a window's edge cuts has no true foot point.
        found = search(lambda pixels: self._model.detect(pixels, least), frame.pixels, windows, SAME_OBJECT, False)
        for mask in self.camera.masks:
            found = found[~stands_in(mask, found.boxes, frame.size)]
        return found

    def update(self, frame: Frame, found: Detections | None, fresh: bool = True) -> None:
        """Something seen always counts. Nothing seen counts only in a `fresh` frame that was searched."""
        self.frames += 1
        self._position, self.updated_at = frame.time, time.monotonic()
        self.lag = self._now() - frame.time
        self._worst_lag = max(self._worst_lag, self.lag)
        changes: list[Change] = []
        if found is not None:
            self.searched += 1
            found = self._tracker.update(found, LoadedImage(frame.pixels, frame.size), frame.time)
            scene = Scene(frame.time, frame.size, found, self._tracker.tracks, fresh and not self.fault)
            changes += [change for rule in self.rules.zones for change in rule.update(scene)]
            changes += [change for line in self.rules.lines for change in line.update(scene)]
        alarmed = {rule.title for rule in self.rules.zones if rule.in_alarm}
        self.view = view = View(frame, found, self.camera, alarmed, self._caption(frame))
        self._announce(changes, view)
        if self._outputs.clips:
            self._outputs.clips.add(view)
        if self._outputs.recording:
            self._outputs.recording.add(view)

    def signal(self, fault: str | None) -> None:
        """Say how the view is. `signal_lost` and `signal_back` take turns."""
        before, self.fault = self.fault, fault
        if bool(fault) == bool(before):
            return
        for rule in self.rules.zones:
            rule.interrupt()
        if fault:
            self._lost_at = self._now()
            self._emit("signal_lost", reason=fault, open=self._open_alarms())
        else:
            self._emit("signal_back", duration=round(self._now() - self._lost_at, 3))

    def heartbeat(self) -> None:
        (then, frames), now = self._last_heartbeat, time.monotonic()
        fps = round((self.frames - frames) / max(now - then, 1e-3), 1)
        lag = round(self._worst_lag, 3)
        self._emit("heartbeat", signal=self.fault or "ok", open=self._open_alarms(), fps=fps, lag=lag)
        self._last_heartbeat, self._worst_lag = (now, self.frames), 0.0

    def finish(self, reason: str) -> None:
        """The watch is over, which does not make a zone clear: `reason` says so."""
        for rule in self.rules.zones:
            for kind, facts in rule.finish(reason):
                self._emit(kind, **facts)

    def _announce(self, changes: Iterable[Change], view: View) -> None:
        """The events of one frame share a snapshot."""
        snapshots, clips = self._outputs.snapshots, self._outputs.clips
        snapshot = None
        for kind, facts in changes:
            if "since" in facts:
                facts["since"] = self._stamp(facts["since"])
            if kind in WITH_SNAPSHOT:
                if snapshots and not snapshot:
                    snapshot = snapshots.save(view.drawn(), facts["alarm"] if kind == "start" else new_id())
                facts["snapshot"] = snapshot
            if kind in WITH_CLIP:
                facts["clip"] = clips.begin(view) if clips else None
            self._emit(kind, **facts)

    def _emit(self, kind: str, **facts: Any) -> None:
        event = {"type": kind, "time": self._stamp(self._now()), "camera": self.name, **facts, "id": new_id()}
        self._outputs.events(event)

    def _open_alarms(self) -> list[str]:
        return [rule.alarm for rule in self.rules.zones if rule.in_alarm]

    def _caption(self, frame: Frame) -> str:
        stamp = self._stamp(frame.time)
        when = f"{datetime.fromtimestamp(stamp).astimezone():%F %T %Z}" if self.live else timedelta(seconds=int(stamp))
        return f"{self.name}  {when}  {self.fault or ''}".strip()

    def _now(self) -> float:
        """On the frames' clock, which no change of the system's time can move."""
        return time.monotonic() if self.live else self._position

    def _stamp(self, moment: float) -> float:
        return round(moment + time.time() - time.monotonic() if self.live else moment, 3)
