"""`Watcher`: every camera on a thread of its own, and their events in one stream."""

import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from queue import SimpleQueue
from typing import Literal, NamedTuple, Self

from lmsdet.core.errors import LmsdetError
from lmsdet.core.images import is_image
from lmsdet.monitoring.events import Event
from lmsdet.monitoring.loops import watch_file, watch_live
from lmsdet.monitoring.monitor import Monitor
from lmsdet.monitoring.outputs import SharedOutputs
from lmsdet.monitoring.planning import Model, Rules
from lmsdet.monitoring.settings import Camera, Config
from lmsdet.video.live import LiveFeed
from lmsdet.video.opening import SourceError
from lmsdet.video.reader import Video

NOMINAL_RATE = 25  # frames a second, of a camera that has not answered yet

Loop = Callable[[Monitor, threading.Event], str]
Message = Event | Exception | Literal["done", "stop"]


class Watcher(Iterator[Event]):
    """An iterator of events. It ends when every file has, or after `stop`.

    A wrong setting is raised here; a camera or a broker that is down is tried again. From then on the cameras are
    watched and the outputs written,
    however slowly the events are taken. Leaving a `with` block, or dropping the watcher, closes everything.
    """

    def __init__(self, config: Config, models: Mapping[str, Model]) -> None:
        cameras, rules = config.cameras, {}
        for name, camera in cameras.items():
            with naming(name):
                rules[name] = Rules(camera, models[name])
        _check_files(config)
        self._messages, self._stop = SimpleQueue[Message](), threading.Event()
        self._running = len(cameras)
        self._error: Exception | None = None
        with ExitStack() as stack:
            sources = _open_sources(cameras, stack)
            outputs = SharedOutputs(config, rules, self._messages.put, stack)
            monitors, threads = [], []
            for name, (loop, live, rate) in sources.items():
                with naming(name):
                    own = outputs.for_camera(cameras[name], live, rate)
                monitors.append(Monitor(name, cameras[name], models[name], rules[name], live, own))
                arguments = loop, monitors[-1], self._stop, self._messages
                threads.append(threading.Thread(target=_run, args=arguments, daemon=True))
            outputs.start(monitors)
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


@contextmanager
def naming(camera: str) -> Iterator[None]:
    """Put a camera's name before the message of an error."""
    try:
        yield
    except LmsdetError as error:
        error.args = (f"{camera}: {error}",)
        raise


class _Opened(NamedTuple):
    loop: Loop
    live: bool
    rate: float


def _open_sources(cameras: Mapping[str, Camera], stack: ExitStack) -> dict[str, _Opened]:
    """All at once, so that several that are down take no longer than one."""

    def try_to_open(camera: Camera) -> Video | SourceError:
        try:
            return Video(camera.source, camera.connection)
        except SourceError as error:
            return error

    with ThreadPoolExecutor(len(cameras)) as pool:
        firsts = dict(zip(cameras, pool.map(try_to_open, cameras.values()), strict=True))
    opened = {}
    for name, first in firsts.items():
        with naming(name):
            opened[name] = _take_source(name, cameras[name], first, stack)
    return opened


def _take_source(name: str, camera: Camera, first: Video | SourceError, stack: ExitStack) -> _Opened:
    if isinstance(first, SourceError) and first.lasting:
        raise first
    if isinstance(first, Video) and not first.live:
        frames = stack.enter_context(closing(first)).frames(camera.fps)
        return _Opened(partial(watch_file, chain([next(frames)], frames)), False, first.rate)
    feed = stack.enter_context(closing(LiveFeed(name, camera.source, camera.connection, first)))
    return _Opened(partial(watch_live, feed), True, first.rate if isinstance(first, Video) else NOMINAL_RATE)


def _check_files(config: Config) -> None:
    sources = [Path(camera.source.address) for camera in config.cameras.values() if camera.source.kind == "file"]
    for image in filter(is_image, filter(Path.is_file, sources)):
        raise LmsdetError(f"{image} is one image, and an alarm takes several. Use `lmsdet detect`, or give a video.")
    taken = {path.resolve() for path in sources}
    for path in filter(None, (config.events, *(camera.video for camera in config.cameras.values()))):
        if path.resolve() in taken:
            raise LmsdetError(f"{path} is already a source or another output. Give each output a file of its own.")
        taken.add(path.resolve())
