"""Measures `lmsdet watch`: python benchmarks/watch.py [PART]... --mot SEQUENCES --empty-clips CLIPS

Prints a JSON line for each part. Needs ffmpeg; `lag`, `cameras` and `restarts` need mediamtx, `restarts` mosquitto, and
`tracks` the package `trackers`, installed with --no-deps, and pydeprecate.
"""

import inspect
import json
import multiprocessing
import random
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import av
import click
import loopback as lb
import numpy as np
from PIL import Image
from watch_accuracy import PETS, empty, tracks, visits

import lmsdet
from lmsdet.core.images import read_image

Figures = dict[str, Any]

PERSON = (lb.RED, (60, 40, 80, 90))
BITS = 10


def _footage(folder: Path, mot: Path, still: bool, seconds: int, size: str = "1280:720", rate: int = 15) -> Path:
    """PETS as a camera would send it, or its empty scene (each pixel's median), both with a sensor's noise."""
    frames = mot / PETS / "img1"
    source: tuple[object, ...] = ("-framerate", rate, "-pattern_type", "glob", "-i", frames / "*.jpg")
    if still:
        some = [read_image(path).pixels for path in sorted(frames.iterdir())[::20]]
        Image.fromarray(np.median(some, axis=0).astype(np.uint8)).save(folder / "empty.png")
        source = ("-loop", 1, "-framerate", rate, "-i", folder / "empty.png")
    clip = folder / ("still.mp4" if still else "busy.mp4")
    encode = ("-preset", "veryfast", "-tune", "zerolatency", "-b:v", "2M", "-g", 2 * rate, "-pix_fmt", "yuv420p")
    _ffmpeg(*source, "-t", seconds, "-vf", f"scale={size},noise=alls=4:allf=t", *encode, clip)
    return clip


def gating(folder: Path, mot: Path, model: str, seconds: int = 20, **_: Any) -> Figures:
    """The processor's seconds for a 720p file of a still scene and of a busy one, decoding and outputs included."""
    figures: Figures = {}
    for name in ("still", "busy"):
        clip, start = _footage(folder, mot, name == "still", seconds), time.process_time()
        events = list(lmsdet.watch(clip, model, folder=folder))
        figures |= {f"{name}_s": round(time.process_time() - start, 2), f"{name}_events": len(events)}
    return figures | {"ratio": round(figures["still_s"] / figures["busy_s"], 2)}


def cameras(folder: Path, mot: Path, model: str, minutes: float, count: int = 8, **_: Any) -> Figures:
    """Busy 720p cameras over RTSP, each searched 5 times a second. The server shares the cores."""
    heartbeats, memory_mib = [], []
    with lb.rtsp_server(folder) as server, lb.rtsp_camera(_footage(folder, mot, False, 20), server.url):
        time.sleep(2)
        sources = {f"camera{n}": {"source": server.url} for n in range(count)}
        (folder / "site.yaml").write_text(json.dumps({"cameras": sources, "events": "events.jsonl", "fps": 5}))
        start, processor = time.monotonic(), time.process_time()
        with lmsdet.watch(config=folder / "site.yaml", model=model) as events:
            for event in events:
                if event["type"] == "heartbeat" and time.monotonic() - start > 15:  # past the start-up
                    heartbeats.append(event)
                    memory_mib.append(int(Path("/proc/self/statm").read_text().split()[1]) * 4096 >> 20)
                if time.monotonic() - start > 60 * minutes:
                    break
        cores = (time.process_time() - processor) / (time.monotonic() - start)
    return {
        "minutes": minutes,
        "median_fps": float(np.median([event["fps"] for event in heartbeats])),
        "least_fps": min(event["fps"] for event in heartbeats),
        "worst_lag_s": max(event["lag"] for event in heartbeats),
        "cores": round(cores, 2),
        "mib_by_fifth": [int(part.max()) for part in np.array_split(memory_mib, 5)],
    }


def lag(folder: Path, **_: Any) -> Figures:
    """From sending a frame to the detector's answer about it. Each frame shows its number as a bar code."""
    rate, size = 30, (640, 360)
    bar = size[0] // BITS
    codes = ([(lb.RED, (bit * bar, 0, (bit + 1) * bar, 32)) for bit in range(BITS) if n >> bit & 1] for n in range(600))
    clip = lb.write_clip(folder / "numbered.mp4", (lb.scene(n, *code, size=size) for n, code in enumerate(codes)), rate)
    sent: list[float] = []
    lags = []

    def send(url: str) -> None:
        with av.open(clip) as source, av.open(url, "w", "rtsp", options={"rtsp_transport": "tcp"}) as target:
            stream, start = target.add_stream_from_template(source.streams.video[0]), time.monotonic()
            for n, packet in enumerate(packet for packet in source.demux() if packet.size):
                time.sleep(max(start + n / rate - time.monotonic(), 0))
                packet.stream = stream
                sent.append(time.monotonic())
                target.mux(packet)

    def slow(pixels: np.ndarray) -> lmsdet.Detections:
        time.sleep(0.2)
        if pixels.shape[1] == size[0]:
            number = sum(1 << bit for bit in range(BITS) if pixels[16, bit * bar + bar // 2, 0] > 200)
            lags.append(time.monotonic() - sent[number])
        return lb.by_colour(pixels[-8:, :8])

    with lb.rtsp_server(folder) as server:
        sender = threading.Thread(target=send, args=(server.url,))
        sender.start()
        lb.until(lambda: len(sent) > 5)
        with lmsdet.watch(server.url, slow):
            sender.join()
    return {"searched": len(lags), "median_s": round(float(np.median(lags)), 3), "worst_s": round(max(lags), 3)}


def restarts(folder: Path, times: int = 20, **_: Any) -> Figures:
    """Each time the broker is stopped and the stream's server killed, so that alarms and the loss have to wait."""
    clip, log = _visits(folder, 10), folder / "events.jsonl"
    delays = []

    def nth(n: int, kind: str, events: Callable[[], list[Figures]]) -> Figures:
        return lb.until(lambda: [event for event in events() if event["type"] == kind][n:])[0]

    with (
        lb.rtsp_server(folder) as server,
        lb.broker(folder) as broker,
        closing(lb.Subscriber(broker.port)) as subscriber,
        lb.rtsp_camera(clip, server.url) as camera,
    ):
        time.sleep(2)
        with lmsdet.watch(server.url, lb.by_colour, confirm=0.1, clear=0.1, events=log, mqtt=broker.url, heartbeat=1):
            for n in range(times):
                time.sleep(random.Random(n).uniform(1, 2))
                broker.stop()
                time.sleep(0.5)
                killed = time.time()
                server.stop(kill=True)
                camera.stop(kill=True)
                delays.append(nth(n, "signal_lost", lambda: _read(log))["time"] - killed)
                for program in (server, camera, broker):
                    program.start()
                nth(n, "signal_back", lambda: subscriber.events)
        logged = _read(log)
        lb.until(lambda: logged[-1] in subscriber.events)
    return {
        "restarts": times,
        "events": Counter(event["type"] for event in logged),
        "slowest_report_s": round(max(delays), 2),
        "missing_at_subscriber": sum(event not in subscriber.events for event in logged),
        "in_order": subscriber.events == logged,
    }


def kills(folder: Path, times: int = 20, **_: Any) -> Figures:
    """kill -9 at random moments, while alarms are written to one log as fast as they can be."""
    clip, log = _looped(_visits(folder), 1000), folder / "events.jsonl"
    log.touch()
    for n in range(times):
        size = log.stat().st_size
        process = multiprocessing.get_context("spawn").Process(target=_log_alarms, args=(clip, log))
        process.start()
        lb.until(lambda size=size: log.stat().st_size > size)  # type: ignore[misc]
        time.sleep(random.Random(n).uniform(0, 0.2))
        process.kill()
        process.join()
    return {"kills": times, "lines": len(log.read_bytes().splitlines()), "lines_that_parse": len(_read(log))}


def _visits(folder: Path, frames: int = 20) -> Path:
    """Somebody is there for the first half."""
    return lb.write_clip(folder / "visits.mp4", (lb.scene(n, *[PERSON][: n < frames / 2]) for n in range(frames)))


def _looped(clip: Path, times: int) -> Path:
    _ffmpeg("-stream_loop", times - 1, "-i", clip, "-c", "copy", clip.with_name("looped.mp4"))
    return clip.with_name("looped.mp4")


def _log_alarms(clip: Path, log: Path) -> None:
    list(lmsdet.watch(clip, lb.by_colour, clear=0.3, events=log, snapshot_mb=0))


def _read(log: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in log.read_text().splitlines()]


def _ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-nostdin", "-y", "-loglevel", "error", *map(str, arguments)], check=True)


ALL = (cameras, tracks, visits, empty, gating, lag, restarts, kills)
PARTS: dict[str, Callable[..., Figures]] = {part.__name__: part for part in ALL}
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--mot", type=FOLDER, help="Holds MOT15's PETS09-S2L1, and any other sequences for `tracks`.")
@click.option("--empty-clips", type=FOLDER, help="Videos of passing trains with nobody in view, for `empty`.")
@click.option("--model", default="lms-fast", help="A zoo name or a model's file.")
@click.option("--minutes", default=60.0, help="The length of `cameras`.")
@click.option("--keep", type=click.Path(path_type=Path), help="A new folder in which to leave each part's files.")
def main(parts: tuple[str, ...], keep: Path | None, **given: Any) -> None:
    chosen = [name for name in PARTS if name in parts or not parts]
    for name in chosen:
        for key in given.keys() & inspect.signature(PARTS[name]).parameters.keys():
            if given[key] is None:
                raise click.UsageError(f"{name} needs --{key.replace('_', '-')}.")
    with tempfile.TemporaryDirectory() as scratch:
        for name in chosen:
            folder = (keep or Path(scratch)).absolute() / name
            folder.mkdir(parents=True)
            click.echo(json.dumps({"part": name, **PARTS[name](folder, **given)}))


if __name__ == "__main__":
    main()
