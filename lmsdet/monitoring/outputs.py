"""Opening all that a config asks to be written, sent or served."""

import hashlib
import logging
import threading
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path

import click

from lmsdet.core.errors import LmsdetError
from lmsdet.monitoring.events import Event, Sink
from lmsdet.monitoring.monitor import Monitor, Outputs
from lmsdet.monitoring.planning import Rules
from lmsdet.monitoring.settings import Camera, Config
from lmsdet.monitoring.sinks.broker import topic_of
from lmsdet.monitoring.sinks.clips import Clips
from lmsdet.monitoring.sinks.event_log import EventLog
from lmsdet.monitoring.sinks.home_assistant import HomeAssistant
from lmsdet.monitoring.sinks.mqtt import Publisher
from lmsdet.monitoring.sinks.notifications import Notifier
from lmsdet.monitoring.sinks.recording import Recording
from lmsdet.monitoring.sinks.retention import Retention, named_by_us
from lmsdet.monitoring.sinks.snapshots import Snapshots
from lmsdet.monitoring.sinks.state import OpenAlarms, State
from lmsdet.monitoring.sinks.web.board import Board
from lmsdet.video.addresses import redact

log = logging.getLogger("lmsdet")


class SharedOutputs:
    """Hands every sink the same events in the same order, from any thread, and then `last`. `stack` closes them."""

    def __init__(self, config: Config, rules: Mapping[str, Rules], last: Sink, stack: ExitStack) -> None:
        self._config, self._stack, self._lock = config, stack, threading.Lock()
        self._sinks: list[Sink] = []
        self._retentions: list[Retention] = []
        self._open_alarms: OpenAlarms | None = None
        publisher = None
        if config.events:
            self._sinks.append(stack.enter_context(closing(EventLog(config.events))).write)
        if config.events or config.mqtt:
            state = stack.enter_context(closing(State(_state_stem(config))))
            self._open_alarms = OpenAlarms(state)
            self._sinks.insert(0, self._open_alarms.write)
            if config.mqtt:
                publisher = stack.enter_context(closing(Publisher(config.mqtt, config.ca, state)))
                self._sinks.insert(0, publisher.write)
        if config.home_assistant and publisher:
            self._sinks.append(HomeAssistant(publisher, rules).write)
        for number, address in enumerate(config.notify, 1):
            self._sinks.append(stack.enter_context(closing(Notifier(number, address, config.notify_on))).write)
        self._board = Board(config.events, publisher) if config.serve else None
        if self._board:
            self._sinks.append(self._board.write)
        self._sinks.append(last)
        self._snapshots = self._folder("snapshots", config.snapshots, ".jpg", config.snapshot_mb)
        keeps_images = config.snapshot_mb or config.clips or "clip_mb" in config.model_fields_set
        self._clips = self._folder("clips", config.clips, ".mp4", config.clip_mb if keeps_images else 0)

    def for_camera(self, camera: Camera, live: bool, rate: float) -> Outputs:
        config = self._config
        snapshots = Snapshots(self._snapshots) if self._snapshots else None
        clips = self._stack.enter_context(closing(Clips(self._clips, config.clip_before))) if self._clips else None
        recording = None
        if camera.video:
            recording = Recording(camera.video, live, rate, config.video_mb, config.keep_days)
            self._stack.enter_context(closing(recording))
            self._retentions += [recording.retention] if recording.retention else []
        return Outputs(self.write, snapshots, clips, recording)

    def start(self, monitors: list[Monitor]) -> None:
        """Serve, and close what a killed run left open."""
        if self._board and (address := self._config.serve):
            try:
                from lmsdet.monitoring.sinks.web.server import Server
            except ModuleNotFoundError as error:
                raise LmsdetError('serve is an extra. In lmsdet\'s folder, run: pip install ".[web]"') from error
            self._board.monitors = monitors
            self._stack.enter_context(closing(Server(self._board, address, self._config.token)))
            log.info("Serving on http://%s:%d/", *address)
        for event in self._open_alarms.left_by_a_kill() if self._open_alarms else ():
            self.write(event)
        self._sweep()

    def write(self, event: Event) -> None:
        with self._lock:
            for sink in self._sinks:
                sink(event)
        if event["type"] == "heartbeat":
            self._sweep()

    def _sweep(self) -> None:
        for retention in self._retentions:
            retention.sweep()

    def _folder(self, holds: str, given: Path | None, suffix: str, megabytes: float) -> Retention | None:
        """Where none is `given`, it lies in the config's `home`."""
        config = self._config
        folder = given or (config.home and config.home / holds)
        if not folder or not megabytes:
            return None
        self._retentions.append(Retention(folder, holds, named_by_us(suffix), megabytes, config.keep_days))
        return self._retentions[-1]


def _state_stem(config: Config) -> Path:
    """Beside the log, or with no log on a disk, in the user's folder for programs, by broker and topic."""
    if config.events and config.events.is_file():
        return config.events.with_name(f".{config.events.name}")
    broker = f"{redact(config.mqtt)}/{topic_of(config.mqtt)}" if config.mqtt else str(config.events)
    return Path(click.get_app_dir("lmsdet"), hashlib.sha256(broker.encode()).hexdigest()[:16])
