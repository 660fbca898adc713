"""Measures `lmsdet watch`: python benchmarks/watch.py [PART]... --video vtest.avi [--model lms-fast]

Prints a JSON line for each part. Needs ffmpeg; `lag` and `restarts` need mediamtx, and `restarts` mosquitto.
"""

import json
import multiprocessing
import random
import resource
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

import lmsdet

Figures = dict[str, Any]

# Of vtest.avi. The darkest value of each pixel over the whole clip shows where people go.
ZONES = {
    "road": "0.5,0.38, 0.88,0.38, 0.88,0.7, 0.5,0.58",  # busy nearly throughout
    "path": "0,0.2, 0.38,0.1, 0.38,0.17, 0,0.27",  # one distant walker
    "lawn": "0.02,0.8, 0.18,0.8, 0.18,0.98, 0.02,0.98",  # nobody, but a jacket lies there
    "wall": "0.42,0, 0.75,0, 0.75,0.17, 0.42,0.17",  # nobody
}
PERSON = (lb.RED, (60, 40, 80, 90))
BITS = 10


def alarms(folder: Path, video: Path, model: str, **_: Any) -> Figures:
    """How many each zone has, and how long they last in all. `--keep` holds on to the snapshots."""

    def tally(**settings: Any) -> Figures:
        ends = [event for event in lmsdet.watch(video, model, zones=ZONES, **settings) if event["type"] == "end"]
        lengths = {zone: [end["duration"] for end in ends if end["zone"] == zone] for zone in ZONES}
        return {zone: {"alarms": len(each), "seconds": round(sum(each), 1)} for zone, each in lengths.items()}

    return {"defaults": tally(snapshots=folder / "snapshots"), "without_crops": tally(crop=False)}


def speed(folder: Path, video: Path, model: str, **_: Any) -> Figures:
    """Frames a second from opening the file to its last event, and the processor's time for each frame."""
    frames, short, clip = 600, folder / "short.mp4", folder / "1080p.mp4"
    encode = ("-vf", "scale=1920:1080,setpts=N/30/TB", "-r", 30, "-preset", "veryfast", "-b:v", "6M")
    _ffmpeg("-i", video, "-frames:v", frames // 10, *encode, short)
    _ffmpeg("-stream_loop", 9, "-i", short, "-c", "copy", clip)
    detector = lmsdet.Detector(model)

    def decode() -> None:
        with av.open(clip) as container:
            container.streams.video[0].codec_context.thread_type = "AUTO"
            assert sum(1 for _ in container.decode(video=0)) == frames

    def timed(work: Callable[[], Any]) -> Figures:
        wall, processor = time.perf_counter(), time.process_time()
        work()
        wall, processor = time.perf_counter() - wall, time.process_time() - processor
        return {"fps": round(frames / wall), "processor_ms": round(1000 * processor / frames, 1)}

    return {
        "decoding_alone": timed(decode),
        "whole_frame": timed(lambda: list(lmsdet.watch(clip, detector, snapshots=folder))),
        "every_third_frame": timed(lambda: list(lmsdet.watch(clip, detector, fps=10, snapshots=folder))),
        "with_a_crop": timed(lambda: list(lmsdet.watch(clip, detector, zones=ZONES["road"], snapshots=folder))),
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


def memory(folder: Path, model: str, with_model: bool, frames: int = 100_000, **_: Any) -> Figures:
    """The process's peak memory after each tenth of a file of small frames, with its log and capped snapshots."""
    clip, peaks = _looped(_visits(folder, 100), frames // 100), []
    searched = Counter[str]()
    detector = lmsdet.Detector(model, threads=1) if with_model else lambda _: None

    def detect(pixels: np.ndarray) -> lmsdet.Detections:
        detector(pixels)
        searched["frames"] += 1
        if not searched["frames"] % (frames // 10):
            peaks.append(round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, 1))
        return lb.by_colour(pixels)

    events = sum(1 for _ in lmsdet.watch(clip, detect, events=folder / "events.jsonl", snapshot_mb=1))
    return {"frames": frames, "events": events, "peak_mib": peaks}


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


# Memory comes first: a peak from another part would hide its growth.
PARTS: dict[str, Callable[..., Figures]] = {
    part.__name__: part for part in (memory, alarms, speed, lag, restarts, kills)
}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--video", type=click.Path(exists=True, path_type=Path), help="OpenCV's vtest.avi, for alarms and speed.")
@click.option("--model", default="lms-fast", help="A zoo name or a model's file.")
@click.option("--with-model", is_flag=True, help="Run the model on every frame of the memory part too.")
@click.option("--keep", type=click.Path(path_type=Path), help="A new folder in which to leave each part's files.")
def main(parts: tuple[str, ...], keep: Path | None, **given: Any) -> None:
    chosen = [name for name in PARTS if name in parts or not parts]
    if not given["video"] and {"alarms", "speed"} & set(chosen):
        raise click.UsageError("alarms and speed need --video.")
    with tempfile.TemporaryDirectory() as scratch:
        for name in chosen:
            folder = (keep or Path(scratch)).absolute() / name
            folder.mkdir(parents=True)
            click.echo(json.dumps({"part": name, **PARTS[name](folder, **given)}))


if __name__ == "__main__":
    main()
