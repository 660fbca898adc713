"""Times whole jobs, through the command line and from Python, each beside its plain alternative. Prints JSON."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import cv2
import numpy as np
from peers import SCORE, read_rgb, stock

import lmsdet
from lmsdet.core.images import SAMPLE, is_image, to_input

LMSDET = [sys.executable, "-m", "lmsdet"]
FOLDER_IMAGES = 1000


def process(*command: Any) -> dict[str, float]:
    start = time.perf_counter()
    child = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode:
        raise click.ClickException(f"This failed: {command}")
    seconds = time.perf_counter() - start
    return {
        "seconds": seconds,
        "cores": (usage.ru_utime + usage.ru_stime) / seconds,
        "peak_mib": usage.ru_maxrss / 1024,
    }


def medians_ms(jobs: dict[str, Callable[[], Any]], turns: int) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(turns):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name].append(1000 * (time.perf_counter() - start))
    return {name: statistics.median(values) for name, values in times.items()}


def start_up() -> dict[str, Any]:
    jobs: dict[str, list[Any]] = {
        "detect": [*LMSDET, "detect", SAMPLE],
        "help": [*LMSDET, "--help"],
        "import tensorflow": [sys.executable, "-c", "import tensorflow"],
    }
    runs = [{name: process(*command) for name, command in jobs.items()} for _ in range(5)]
    return {name: sorted((run[name] for run in runs), key=lambda run: run["seconds"])[2] for name in jobs}


def large_images(scratch: Path) -> dict[str, Any]:
    """The sample image, enlarged, with a sensor's noise so that its JPEG is as large as a real photo's."""
    detector, sample = lmsdet.Detector(), read_rgb(str(SAMPLE))
    noisy = cv2.resize(sample[..., ::-1], (4000, 3000)) + np.random.default_rng(0).normal(0, 3, (3000, 4000, 3))
    cv2.imwrite(
        photo := str(scratch / "photo.jpg"), noisy.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 90]
    )
    frame = cv2.resize(sample, (1920, 1080))
    pixels = to_input(frame, detector.spec.size)
    video = {"frame to boxes": lambda: detector(frame), "network alone": lambda: detector.engine.run(pixels)}
    still = {
        "by path": lambda: detector(photo),
        "full decode": lambda: detector(read_rgb(photo)),
    }
    return {
        "1080p ms": medians_ms(video, 100),
        "12 megapixels ms": medians_ms(still, 15),
        "photo MiB": Path(photo).stat().st_size / 2**20,
    }


def folder(photos: Path, peer: tuple[str, str], scratch: Path) -> dict[str, Any]:
    paths = [shutil.copy(path, scratch) for path in sorted(filter(is_image, photos.iterdir()))[:FOLDER_IMAGES]]
    ours, detect, start = (
        process(*LMSDET, "detect", scratch, "--json"),
        stock(os.cpu_count() or 1, *peer),
        time.perf_counter(),
    )
    for path in paths:
        detect(read_rgb(path), SCORE)
    return {"pictures": len(paths), "lmsdet detect": ours, "stock loop seconds": time.perf_counter() - start}


def training(data: Path, scratch: Path) -> dict[str, Any]:
    """Loading and loss included. The second epoch alone counts, which leaves out start-up and tracing."""
    usage = process(*LMSDET, "train", data, "--epochs", 2, "--out", scratch / "run")
    first, second = json.loads((scratch / "run/history.json").read_text())
    images, minutes = (second[key] - first[key] for key in ("pictures", "minutes"))
    return {"images a second": images / minutes / 60, "peak_mib": usage["peak_mib"]}


@click.command(help=__doc__)
@click.option("--photos", type=Path, help="A folder of JPEGs. With --stock, adds a run over the first 1,000.")
@click.option("--stock", "peer", nargs=2, help="The stock TFLite detector's model and label map.")
@click.option("--train", "data", type=Path, help="A set of some hundred images: adds lms-fast's training speed.")
def main(photos: Path | None, peer: tuple[str, str] | None, data: Path | None) -> None:
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        results = {"start-up": start_up()}
        if photos and peer:
            results["folder"] = folder(photos, peer, Path(second))
        if data:
            results["training"] = training(data, Path(first))
        results |= large_images(Path(first))  # last, as a child's peak memory starts at this process's size
    click.echo(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
