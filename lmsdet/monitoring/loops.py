"""The two ways to watch: a file frame by frame, and a live source by its newest frame."""

import logging
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait

from lmsdet.monitoring.monitor import Monitor
from lmsdet.video.frames import Frame, RateLimit
from lmsdet.video.live import LiveFeed

log = logging.getLogger("lmsdet")

TICK = 0.05  # seconds between checks of the signal and of the order to stop


def watch_file(frames: Iterable[Frame], monitor: Monitor, stop: threading.Event) -> str:
    """Returns why it ended."""
    start, progress = time.monotonic(), RateLimit(1 / monitor.camera.heartbeat)
    progress.due(0)
    for frame in frames:
        monitor.update(frame, monitor.detect(frame))
        if stop.is_set():
            return "stopped"
        if progress.due(time.monotonic() - start):
            log.info("%s: at %.0f s", monitor.name, frame.time)
    log.info("%s: %d frames, %.0f a second", monitor.name, monitor.frames, monitor.frames / (time.monotonic() - start))
    return "end_of_file"


def watch_live(feed: LiveFeed, monitor: Monitor, stop: threading.Event) -> str:
    """The detector has a thread of its own, so a slow one delays no `signal_lost`. A hung one stops the heartbeat."""
    camera = monitor.camera
    start = next_turn = time.monotonic()
    heart = RateLimit(1 / camera.heartbeat)
    with ThreadPoolExecutor(1) as worker:
        while not stop.is_set():
            monitor.signal(feed.fault())
            if (pause := next_turn - time.monotonic()) > 0:
                stop.wait(min(pause, TICK))
            elif arrival := feed.take(TICK):
                gap = 1 / camera.fps if camera.fps else 0
                next_turn = max(next_turn + gap, time.monotonic() + gap / 2)
                monitor.signal(feed.fault())
                job = worker.submit(monitor.detect, arrival.frame)
                while wait([job], TICK).not_done:
                    monitor.signal(feed.fault())
                monitor.update(arrival.frame, job.result(), arrival.fresh)
            if heart.due(time.monotonic() - start):
                monitor.heartbeat()
    return "stopped"
