"""The two ways to watch: a file frame by frame, and a live source by its newest frame."""

import logging
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

from lmsdet.video.frames import Frame, Pace
from lmsdet.video.live import LiveFeed
from lmsdet.video.monitor import Monitor
from lmsdet.video.search import Model, search
from lmsdet.video.settings import Camera

log = logging.getLogger("lmsdet")

TICK = 0.05  # seconds between checks of the signal and of the order to stop


def watch_file(frames: Iterable[Frame], camera: Camera, model: Model, monitor: Monitor, stop: threading.Event) -> str:
    """Returns why it ended."""
    start, progress = time.monotonic(), Pace(1 / camera.heartbeat)
    progress.due(0)
    for frame, found in search(frames, model.many, model.windows):
        monitor.observe(frame, found)
        if stop.is_set():
            return "stopped"
        if progress.due(time.monotonic() - start):
            log.info("%s: at %.0f s", monitor.name, frame.time)
    log.info("%s: %d frames, %.0f a second", monitor.name, monitor.frames, monitor.frames / (time.monotonic() - start))
    return "end_of_file"


def watch_live(feed: LiveFeed, camera: Camera, model: Model, monitor: Monitor, stop: threading.Event) -> str:
    """The detector has a thread of its own, so a slow one delays no `signal_lost`. A hung one stops the heartbeat."""
    start, heart, pace = time.monotonic(), Pace(1 / camera.heartbeat), Pace(camera.fps)
    with ThreadPoolExecutor(1) as worker:
        while not stop.is_set():
            monitor.signal(feed.fault())
            if not pace.due(time.monotonic()):
                stop.wait(TICK / 10)
            elif look := feed.take(TICK):
                monitor.signal(feed.fault())
                job = worker.submit(next, search([look.frame], partial(map, model.one), model.windows))
                while wait([job], TICK).not_done:
                    monitor.signal(feed.fault())
                monitor.observe(*job.result(), look.fresh)
            else:
                pace = Pace(camera.fps)  # no frame came, so this turn is still to be had
            if heart.due(time.monotonic() - start):
                monitor.heartbeat()
    return "stopped"
