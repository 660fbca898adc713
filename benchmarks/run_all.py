"""Times every model on every runtime, beside any peers that it is given, interleaved in one run. Needs Linux."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
from peers import KITTI_AS_VOC, VOC, as_detections
from PIL import Image
from tabulate import tabulate

import lmsdet
from lmsdet.core.cards import read_card, zoo_names
from lmsdet.core.images import SAMPLE
from lmsdet.evaluation import mean_average_precision
from lmsdet.runtime.decoder import SCORING_FLOOR

RUNTIMES = {
    "int8": "LiteRT int8",
    "float": "LiteRT float32",
    "onnx": "ONNX Runtime float32",
    "saved": "TensorFlow float32",
}
FRAME = (640, 480)
TURNS, TURN_SECONDS = 8, 0.25
AT_ONCE = 12  # detectors that take turns; each is a process, of a GiB or more on TensorFlow
FILE = click.Path(exists=True)


@dataclass
class Entry:
    name: str
    runtime: str
    kind: str  # of `peers.py`
    files: Sequence[str | Path]
    knows_voc: bool = True
    python: str = sys.executable
    facts: dict[str, Any] = field(default_factory=dict)


class Worker:
    def __init__(self, stack: ExitStack, entry: Entry, threads: int, *extra: str) -> None:
        command = [entry.python, Path(__file__).with_name("peers.py"), entry.kind, threads, *entry.files, *extra]
        settings = os.environ | {"TF_NUM_INTRAOP_THREADS": str(threads), "TF_NUM_INTEROP_THREADS": "1"}
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process: Any = stack.enter_context(
            subprocess.Popen(list(map(str, command)), env=settings, text=True, **pipes)
        )

    def ask(self, image: Path, **request: Any) -> dict[str, Any]:
        print(json.dumps({"picture": str(image), **request}), file=self.process.stdin, flush=True)
        if not (line := self.process.stdout.readline()):
            raise click.ClickException(f"This failed; run it alone to see why: {' '.join(self.process.args)}")
        return json.loads(line)


def exported(name: str, runtimes: Sequence[str], data: str | None, folder: Path) -> list[Entry]:
    """Zoo models as shipped. Other architectures have random weights and 20 classes, which is enough to time them.

    An int8 file that had no images to calibrate on is timed, and not scored.
    """
    from lmsdet.exporters.tflite import uncalibrated_int8
    from lmsdet.pruning.sensitivity import cost

    base, _, side = name.partition("@")
    trained, size = base in zoo_names(), int(side) if side else None
    model = lmsdet.zoo.load(base, size=size) if trained else lmsdet.zoo.build(base, VOC, False, size=size)
    knows_voc = trained and list(model.spec.classes) == VOC
    shipped = read_card(base).int8 if trained and not size else None
    entries = []
    for runtime in runtimes or RUNTIMES:
        click.echo(f"Exporting {name} for {RUNTIMES[runtime]}", err=True)
        path = folder / f"{name}-{runtime}{ {'onnx': '.onnx', 'saved': ''}.get(runtime, '.tflite') }"
        if runtime != "int8":
            lmsdet.export(model, path, target="tftrt" if runtime == "saved" else None)
        elif shipped:
            path.write_bytes(shipped.read_bytes())
        elif trained and data:
            lmsdet.export(model, path, lmsdet.read_dataset(data), measure=False)
        elif trained and size:
            raise click.UsageError(f"{name} in int8 needs --calibrate.")
        else:
            path.write_bytes(uncalibrated_int8(model))
        facts = {"parameters": model.count_params(), "multiply_adds": int(cost(model, {})[1])}
        if runtime == "int8" and name in zoo_names() and knows_voc:  # until --voc measures it afresh
            facts["VOC mAP"] = read_card(name).facts["figures"]["int8"]["map"]
        entries.append(Entry(name, RUNTIMES[runtime], "ours", [path], knows_voc and bool(shipped or data), facts=facts))
    return entries


def our_entries(names: Sequence[str], runtimes: Sequence[str], data: str | None, folder: Path) -> list[Entry]:
    """Each model is exported in its own process, which leaves its memory free for the detectors that are timed."""
    from lmsdet.networks.architectures import ARCHITECTURES

    job = partial(exported, runtimes=runtimes, data=data, folder=folder)
    with ProcessPoolExecutor(2, max_tasks_per_child=1) as pool:
        return [
            entry for some in pool.map(job, names or dict.fromkeys([*zoo_names(), *ARCHITECTURES])) for entry in some
        ]


def time_all(entries: Sequence[Entry], threads: int, frame: Path) -> None:
    """All take turns, so that a change in the machine's speed falls on them alike."""
    with ExitStack() as stack:
        workers, repeats = [], []
        for entry in entries:
            start = time.perf_counter()
            workers.append(worker := Worker(stack, entry, threads))
            worker.ask(frame)
            entry.facts.setdefault("start_up_s", time.perf_counter() - start)
            repeats.append(1 + int(TURN_SECONDS / worker.ask(frame)["seconds"][0]))
        seconds: list[list[float]] = [[] for _ in entries]
        for _ in range(TURNS):
            for entry, worker, count, times in zip(entries, workers, repeats, seconds, strict=True):
                answer = worker.ask(frame, repeats=count)
                times += answer["seconds"]
                entry.facts["peak_mib"] = answer["peak_mib"]
                time.sleep(0.05)  # its threads spin for a while
    for entry, times in zip(entries, seconds, strict=True):
        median, slow = np.percentile(times, [50, 95]).tolist()
        entry.facts[f"threads_{threads}"] = {"median_ms": 1000 * median, "p95_ms": 1000 * slow, "fps": 1 / median}


def score(entry: Entry, figure: str, dataset: lmsdet.Dataset, tile: str) -> None:
    click.echo(f"Measuring the {figure} of {entry.name}", err=True)
    with ExitStack() as stack:
        worker = Worker(stack, entry, 1, *filter(None, [tile]))
        found = [as_detections(worker.ask(s.path, score=SCORING_FLOOR)["rows"], dataset.classes) for s in dataset]
    entry.facts[figure] = mean_average_precision(dataset, found)


def table(entries: Sequence[Entry]) -> str:
    def row(entry: Entry) -> dict[str, Any]:
        facts, cells = entry.facts, {"Model": entry.name, "Runtime": entry.runtime}
        for title, key, unit in (
            ("MiB", "bytes", 2**20),
            ("M parameters", "parameters", 1e6),
            ("G multiply-adds", "multiply_adds", 1e9),
        ):
            cells[title] = f"{facts[key] / unit:.2f}" if key in facts else ""
        for threads in (1, 2):
            cells[f"ms on {threads} (p95)"] = "{median_ms:.1f} ({p95_ms:.1f})".format(**facts[f"threads_{threads}"])
        cells |= {"fps on 2": f"{facts['threads_2']['fps']:.0f}", "Start-up s": f"{facts['start_up_s']:.2f}"}
        scores = {key: f"{100 * value:.1f}" for key, value in sorted(facts.items()) if "mAP" in key}
        return cells | {"Peak MiB": f"{facts['peak_mib']:.0f}"} | scores

    return tabulate(map(row, entries), "keys", "github", disable_numparse=True)


def plot(entries: Sequence[Entry], hardware: str, path: Path) -> None:
    """Accuracy against latency, or latency alone where nothing was scored."""
    from matplotlib.figure import Figure

    scored = [entry for entry in entries if "VOC mAP" in entry.facts]
    figure = Figure(figsize=(7, 4 if scored else 1 + 0.25 * len(entries)), layout="constrained")
    axes = figure.subplots()
    for entry in scored or entries:
        label, x = f"{entry.name}, {entry.runtime}", entry.facts["threads_1"]["median_ms"]
        colour = "tab:blue" if entry.kind == "ours" else "tab:grey"
        if scored:
            axes.plot(x, 100 * entry.facts["VOC mAP"], "o", color=colour)
            axes.annotate(
                label, (x, 100 * entry.facts["VOC mAP"]), (7, 0), textcoords="offset points", va="center", size=9
            )
        else:
            axes.barh(label, x, color=colour, log=True)
    axes.set(xlabel=f"ms from frame to boxes, on one thread of {hardware}", ylabel="VOC2007 test mAP" if scored else "")
    if scored:
        axes.margins(y=0.15)
        axes.set_xlim(0, 1.55 * axes.get_xlim()[1])  # room for the last label
    figure.savefig(path, dpi=120)


@click.command(help=__doc__)
@click.option("--out", default="runs/benchmark", type=Path, help="For results.json, results.md and results.png.")
@click.option("--model", "names", multiple=True, help="Only these zoo models or architectures; NAME@256 resizes.")
@click.option("--calibrate", type=FILE, help="The training set, for a zoo model with no int8 file at its size.")
@click.option("--runtime", "runtimes", multiple=True, type=click.Choice(list(RUNTIMES)), help="Only these.")
@click.option(
    "--voc", type=FILE, help="VOC2007's test dataset: measures the mAP of the int8 files and the trained peers."
)
@click.option("--kitti", type=FILE, help="A dataset with KITTI's frames: adds mAP on cars and people, whole and tiled.")
@click.option("--stock", type=FILE, nargs=2, help="The stock TFLite detector's model and label map.")
@click.option("--darknet", type=FILE, nargs=3, help="A Python with OpenCV 4, and Yolo-Fastest-XL's cfg and weights.")
def main(out: Path, names: Sequence[str], runtimes: Sequence[str], **given: Any) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        entries = our_entries(names, runtimes, given["calibrate"], Path(scratch))
        if given["stock"]:
            entries.append(Entry("stock TFLite detector", "LiteRT uint8", "stock", given["stock"]))
        if given["darknet"]:
            python, *files = given["darknet"]
            entries.append(Entry("Yolo-Fastest-XL", "OpenCV 4 float32", "darknet", files, python=python))
        Image.open(SAMPLE).resize(FRAME).save(frame := Path(scratch, "frame.png"))
        for threads in (1, 2):
            for first in range(0, len(entries), AT_ONCE):
                time_all(entries[first : first + AT_ONCE], threads, frame)
        for entry in entries:
            files = [file for path in map(Path, entry.files) for file in (path, *path.rglob("*")) if file.is_file()]
            entry.facts["bytes"] = sum(file.stat().st_size for file in files)
        scored = [entry for entry in entries if entry.knows_voc and (entry.kind != "ours" or "int8" in entry.runtime)]
        jobs = []
        if given["voc"]:
            voc = lmsdet.read_dataset(given["voc"])["test"]
            jobs += [(entry, "VOC mAP", voc, "") for entry in scored]
        if given["kitti"]:
            kitti = lmsdet.read_dataset(given["kitti"], rename=KITTI_AS_VOC)["test"]
            jobs += [(entry, "KITTI mAP", kitti, "") for entry in scored]
            jobs += [(entry, "KITTI mAP tiled", kitti, "tile") for entry in scored if entry.kind == "ours"]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda job: score(*job), jobs))
    cpu = next(
        (line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.lower().startswith("model name")), ""
    )
    hardware = cpu.partition(":")[2].strip() or os.uname().machine
    rows = [{"model": entry.name, "runtime": entry.runtime, **entry.facts} for entry in entries]
    out.mkdir(parents=True, exist_ok=True)
    (out / "results.json").write_text(
        json.dumps({"hardware": hardware, "cores": os.cpu_count(), "results": rows}, indent=1)
    )
    (out / "results.md").write_text(f"{hardware}, {os.cpu_count()} cores\n\n{table(entries)}\n")
    plot(entries, hardware, out / "results.png")
    click.echo(table(entries))


if __name__ == "__main__":
    main()
