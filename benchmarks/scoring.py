"""How reading and scoring grow with a dataset's size, and scoring's speed beside pycocotools. Prints JSON.

All data is synthetic and seeded. Times are this process's CPU seconds, over all its threads.
Reading writes 100,000 small files at a time, so on a slow disk set TMPDIR to a folder in memory.
"""

import io
import json
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
from PIL import Image

from lmsdet import Dataset, Detections, Sample, read_dataset
from lmsdet.data.saving import SUFFIXES
from lmsdet.evaluation import mean_average_precision, score_detections

CLASSES = tuple(f"class {number}" for number in range(20))
OBJECTS, DETECTIONS = 3, 20  # an image
GROWTH = 10
VOC_OBJECT = (
    "<object><name>cat</name><bndbox><xmin>{}</xmin><ymin>5</ymin><xmax>20</xmax><ymax>20</ymax></bndbox></object>"
)
LABELS = {  # the boxes differ, as a repeated one counts once
    "voc": f"<annotation>{''.join(VOC_OBJECT.format(5 + number) for number in range(OBJECTS))}</annotation>",
    "yolo": "".join(f"0 0.{4 + number} 0.4 0.5 0.5\n" for number in range(OBJECTS)),
}


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = work()
    return round(time.process_time() - start, 3), result


def reading_seconds(format: str, count: int) -> float:
    """With small images that all differ, and no val split, so that one is cut."""
    Image.new("RGB", (32, 32)).save(image := io.BytesIO(), "JPEG")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "classes.txt").write_text("cat\n")
        for number in range(count):
            Path(folder, f"{number}.jpg").write_bytes(image.getvalue() + number.to_bytes(4))
            Path(folder, f"{number}{SUFFIXES[format]}").write_text(LABELS[format])
        seconds, dataset = timed(partial(read_dataset, folder))
    assert sum(len(sample.boxes) for sample in dataset) == OBJECTS * count
    return seconds


def make_results(count: int) -> tuple[Dataset, list[Detections]]:
    """Each detection is a jittered object. A quarter keep its class, and tend to score higher."""
    rng = np.random.default_rng(0)
    starts = rng.uniform(0, 300, (count, OBJECTS, 2))
    boxes = np.concatenate([starts, starts + rng.uniform(20, 180, starts.shape)], axis=2).astype(np.float32)
    labels, shape = rng.integers(len(CLASSES), size=(count, OBJECTS)), (count, DETECTIONS)
    sources, right = (np.arange(count)[:, None], rng.integers(OBJECTS, size=shape)), rng.random(shape) < 0.25
    found = (boxes[sources] + rng.uniform(-9, 9, (*shape, 4))).astype(np.float32)
    named = np.where(right, labels[sources], rng.integers(len(CLASSES), size=shape))
    scores = (rng.random(shape) ** np.where(right, 1, 4)).astype(np.float32)
    samples = [Sample(Path(), (500, 500), *row, np.zeros(OBJECTS, bool)) for row in zip(boxes, labels, strict=True)]
    detections = [Detections(*row, CLASSES) for row in zip(found, scores, named, strict=True)]
    return Dataset(CLASSES, {"test": samples}), detections


def pycocotools_seconds(dataset: Dataset, detections: list[Detections]) -> tuple[float, float]:
    """The time of `evaluate` and `accumulate` alone, and the mAP."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    def entries(results: Any) -> list[dict[str, Any]]:
        rows = [(i, r, row) for i, r in enumerate(results) for row in range(len(r.boxes))]
        return [entry(number, *row) for number, row in enumerate(rows, 1)]

    def entry(number: int, image: int, result: Any, row: int) -> dict[str, Any]:
        x1, y1, x2, y2 = result.boxes[row].tolist()
        score = {"score": float(result.scores[row])} if isinstance(result, Detections) else {}
        box = {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1), "iscrowd": 0}
        return {"id": number, "image_id": image, "category_id": int(result.labels[row]), **box, **score}

    with redirect_stdout(io.StringIO()):
        truth = COCO()
        images, categories = ([{"id": place} for place in range(len(items))] for items in (dataset, CLASSES))
        truth.dataset = {"info": {}, "images": images, "categories": categories, "annotations": entries(dataset)}
        truth.createIndex()
        scorer = COCOeval(truth, truth.loadRes(entries(detections)), "bbox")
        seconds = timed(scorer.evaluate)[0] + timed(scorer.accumulate)[0]
        scorer.summarize()
    return round(seconds, 3), float(scorer.stats[0])


def measure_reading(sizes: Sequence[int]) -> dict[str, Any]:
    for format in LABELS:
        reading_seconds(format, 10)  # pays for the imports
    return {f"read_{format}": [reading_seconds(format, size) for size in sizes] for format in LABELS}


def measure_scoring(sizes: Sequence[int]) -> dict[str, Any]:
    """`map_alone` is the best of three, as it is short. pycocotools runs on the first size only."""
    cases = [make_results(size) for size in sizes]
    score_detections(*make_results(10), "coco")
    alone = [min(timed(partial(mean_average_precision, *case))[0] for _ in range(3)) for case in cases]
    result: dict[str, Any] = {"map_alone": alone}
    for protocol in ("voc07", "coco"):
        seconds, reports = zip(*(timed(partial(score_detections, *case, protocol)) for case in cases), strict=True)
        result[f"report_{protocol}"] = seconds
    result["pycocotools"], reference = pycocotools_seconds(*cases[0])
    return result | {"coco_map": {"lmsdet": reports[0].map, "pycocotools": reference}}


PARTS = {"reading": measure_reading, "scoring": measure_scoring}


@click.command(help=__doc__)
@click.option("--images", type=click.IntRange(10), default=5000, help="The smaller size; the other is ten times it.")
@click.option("--only", type=click.Choice(list(PARTS)))
def main(images: int, only: str | None) -> None:
    sizes = images, GROWTH * images
    click.echo(json.dumps({"pictures": sizes} | {part: PARTS[part](sizes) for part in ([only] if only else PARTS)}))


if __name__ == "__main__":
    main()
