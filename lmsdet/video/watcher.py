"""`Watcher`: every camera on a thread of its own, and their events in one stream."""

import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from pathlib import Path
from queue import SimpleQueue
from typing import Literal, Self

from lmsdet.core.errors import LmsdetError
from lmsdet.core.images import is_picture
from lmsdet.video.event_log import EventLog
from lmsdet.video.events import Event, Sink
from lmsdet.video.live import LiveFeed, open_video
from lmsdet.video.loops import watch_file, watch_live
from lmsdet.video.monitor import Monitor
from lmsdet.video.mqtt import Publisher
from lmsdet.video.recorder import Recorder
from lmsdet.video.rules import make_guards
from lmsdet.video.search import Model
from lmsdet.video.settings import Camera, Config
from lmsdet.video.snapshots import Snapshots

Loop = Callable[[Monitor, threading.Event], str]
Message = Event | Exception | Literal["done", "stop"]


class Watcher(Iterator[Event]):
    """An iterator of events. It ends when every file has, or after `stop`.

    All that can be wrong at the start is raised here. From then on the cameras are watched and the outputs written,
    however slowly the events are taken. Leaving a `with` block, or dropping the watcher, closes everything.
    """

    def __init__(self, config: Config, models: Mapping[str, Model]) -> None:
        cameras = config.cameras
        guards = {name: make_guards(name, camera, models[name].classes) for name, camera in cameras.items()}
        _check_files(config)
        self._messages, self._stop = SimpleQueue[Message](), threading.Event()
        self._running = len(cameras)
        self._error: Exception | None = None
        with ExitStack() as stack:
            opened = {name: _open_source(camera, models[name], stack) for name, camera in cameras.items()}
            sink = _open_sinks(config, self._messages.put, stack)
            folder = config.snapshots or (config.events and config.events.parent / "snapshots")
            snapshots = Snapshots(folder, config.snapshot_mb * 1e6) if folder and config.snapshot_mb else None
            threads = []
            for name, (loop, live, rate) in opened.items():
                video = cameras[name].video
                recorder = stack.enter_context(closing(Recorder(video, live, rate))) if video else None
                monitor = Monitor(name, live, guards[name], sink, snapshots, recorder)
                threads.append(
                    threading.Thread(target=_run, args=(loop, monitor, self._stop, self._messages), daemon=True)
                )
            for thread in threads:
                thread.start()
                stack.callback(thread.join)
            stack.callback(self._stop.set)
            self._finalizer = weakref.finalize(self, stack.pop_all().close)

    def __next__(self) -> Event:
        while self._running:
            message = self._messages.get()
            if isinstance(message, dict):
                return message
            if message == "done":
                self._running -= 1
            else:
                self._stop.set()
                self._error = self._error or (message if isinstance(message, Exception) else None)
        self.close()
        error, self._error = self._error, None
        raise error or StopIteration

    def stop(self) -> None:
        """Have the iterator end, after its last events. Safe from another thread and from a signal handler."""
        self._messages.put("stop")

    def close(self) -> None:
        """Stop now, and close every output. The last events can still be taken."""
        self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _run(loop: Loop, monitor: Monitor, stop: threading.Event, messages: SimpleQueue[Message]) -> None:
    try:
        monitor.finish(loop(monitor, stop))
    except Exception as error:
        messages.put(error)
        monitor.finish("error")
    finally:
        messages.put("done")


def _open_source(camera: Camera, model: Model, stack: ExitStack) -> tuple[Loop, bool, float]:
    """Once a first picture has come: how to watch the source, whether it is live, and its frame rate."""
    video = open_video(camera)
    if video.live:
        feed = stack.enter_context(closing(LiveFeed(video, camera)))
        return partial(watch_live, feed, camera, model), True, video.rate
    frames = stack.enter_context(closing(video)).frames(camera.fps)
    return partial(watch_file, chain([next(frames)], frames), camera, model), False, video.rate


def _open_sinks(config: Config, last: Sink, stack: ExitStack) -> Sink:
    """One sink for all threads, which hands every output the same events in the same order."""
    sinks: list[Sink] = []
    lock = threading.Lock()
    if config.mqtt:
        sinks.append(stack.enter_context(closing(Publisher(config.mqtt))).write)
    if config.events:
        sinks.append(stack.enter_context(closing(EventLog(config.events))).write)

    def write(event: Event) -> None:
        with lock:
            for sink in (*sinks, last):
                sink(event)

    return write


def _check_files(config: Config) -> None:
    sources = [Path(camera.source.address) for camera in config.cameras.values() if camera.source.kind == "file"]
    for picture in filter(is_picture, filter(Path.is_file, sources)):
        raise LmsdetError(
            f"{picture} is one picture, and an alarm takes several. Use `lmsdet detect`, or give a video."
        )
    taken = {path.resolve() for path in sources}
    for path in filter(None, (config.events, *(camera.video for camera in config.cameras.values()))):
        if path.resolve() in taken:
            raise LmsdetError(f"{path} is already a source or another output. Give each output a file of its own.")
        taken.add(path.resolve())
