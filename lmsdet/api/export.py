"""`export`: write a model for another runtime, and check the file before it takes its place."""

import shlex
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lmsdet.api.detector import Detector
from lmsdet.api.evaluate import evaluate
from lmsdet.api.models import as_model, is_name
from lmsdet.core.cards import read_card
from lmsdet.core.errors import ModelError
from lmsdet.core.files import StrPath, replacing
from lmsdet.core.images import SAMPLE, read_image, to_input
from lmsdet.core.spec import ModelSpec
from lmsdet.data import Dataset
from lmsdet.data.class_names import match_names
from lmsdet.data.reading import DatasetLike, as_dataset
from lmsdet.exporters.check import compare
from lmsdet.exporters.plan import Plan

CHECK_PICTURES = 4
SCORED_PICTURES = 500
MAX_DROP = 0.1


@dataclass(frozen=True, repr=False)
class Export:
    """What was written, and how it compares with its model. `advice` says how to use it on its target."""

    path: Path
    precision: str
    bytes: int
    compressed_bytes: int
    box_difference: float  # pixels
    score_difference: float
    pictures: int = 0  # that the two mAPs were measured on
    map_before: float | None = None
    map_after: float | None = None
    advice: str = ""

    def __repr__(self) -> str:
        lines = [
            f"{self.path}: {self.precision}, {self.bytes / 2**20:.2f} MiB, {self.compressed_bytes / 2**20:.2f} zipped",
            f"Differs from its model by {self.box_difference:.2f} px and {self.score_difference:.4f} in score",
        ]
        if self.map_before is not None and self.map_after is not None:
            lines.append(
                f"mAP on {self.pictures} pictures: {100 * self.map_before:.1f} before, {100 * self.map_after:.1f} after"
            )
        return "\n".join([*lines, self.advice]).rstrip()


def export(
    model: Any, path: StrPath, int8: DatasetLike | bool | None = None, *, float16: bool = False,
    target: str | None = None, data: DatasetLike | None = None, qat: bool = False, sparsity: float = 0.0,
    steps: int | None = None, measure: bool = True, max_drop: float = MAX_DROP,
) -> Export:  # fmt: skip
    """Write a Keras model, a `.keras` file or a zoo name as `.tflite`, as `.onnx`, or for a `target`.

    `int8` is the dataset to calibrate on; True takes the file that a zoo name ships. `target` is `frigate`,
    `mediapipe`, `jetson` or `tftrt`. mAP before and after is measured on `data`, else on `int8`: on its
    validation split if it has one, and on 500 images at most. A file that loses more than `max_drop` of it is
    refused. `measure=False` saves that time. `qat` and `sparsity` fine-tune for `steps` first, 200 by default.
    """
    if not measure and (data is not None or sparsity):
        raise ModelError("data is for measuring mAP, and sparsity can cost much of it. Let it be measured.")
    int8 = int8 if int8 is None or isinstance(int8, bool) else as_dataset(int8)
    data = None if data is None else as_dataset(data)
    path, calibration = Path(path), _split(int8, "train") if isinstance(int8, Dataset) else None
    plan = Plan(path, target, bool(int8) or isinstance(int8, Dataset), float16, calibration, qat, sparsity, steps)
    card = read_card(model) if is_name(model) and plan.takes_shipped_file else None
    shipped = card.int8 if card else None
    if plan.takes_shipped_file and not shipped:
        raise ModelError(
            "This export is int8, which needs pictures to calibrate on. Give them: int8=data, or --int8 DATA."
        )
    source = shipped or as_model(model)
    before = Detector(source)
    pictures = _check_pictures(before.spec, calibration)
    scored = data
    if not data and isinstance(int8, Dataset) and match_names(int8.classes, before.classes):
        scored = int8  # pictures with other classes still calibrate, but give no mAP
    with replacing(path) as scratch:
        plan.write(source, before.spec, scratch)
        after = Detector(scratch)
        difference = compare(before.engine, after.engine, pictures, plan.precision)
        figures: dict[str, Any] = {}
        best_score = card.facts["recommended_score"] if card else before.spec.metadata.score
        if scored and measure:
            chosen = _draw(_split(scored, "val"))
            report = evaluate(after, chosen, tile=False if target else None)  # no host tiles
            figures = {"pictures": report.pictures, "map_before": evaluate(before, chosen).map, "map_after": report.map}
            _check_drop(plan, before.spec, figures["map_before"], report.map, max_drop)
            best_score = report.recommended_score
        contents = [file.read_bytes() for file in (scratch, *scratch.rglob("*")) if file.is_file()]
        advice = _finish(plan, before.spec, best_score)
    sizes = sum(map(len, contents)), sum(len(zlib.compress(content)) for content in contents)
    return Export(path, plan.precision, *sizes, *difference, advice=advice, **figures)


def _check_drop(plan: Plan, spec: ModelSpec, before: float, after: float, max_drop: float) -> None:
    if before - after <= max_drop:
        return
    if plan.sparsity:
        remedy = "Give less sparsity, or more steps"
    elif plan.target:
        remedy = (
            f"Its host stretches each whole image to {spec.size[0]}x{spec.size[1]}, with no tiles. "
            "Train a model without tiles, at a size in the images' shape"
        )
    else:
        remedy = "Calibrate on images like the real ones, or add qat"
    raise ModelError(
        f"mAP would fall from {100 * before:.1f} to {100 * after:.1f}, so {plan.path} was not written. "
        f"{remedy}. To accept the loss, raise max_drop."
    )


def _split(dataset: Dataset, name: str) -> Dataset:
    return dataset[name] if name in dataset.splits else dataset


def _draw(dataset: Dataset) -> Dataset:
    samples = list(dataset)
    rows = sorted(np.random.default_rng(1).permutation(len(samples))[:SCORED_PICTURES])
    return Dataset(dataset.classes, {"test" if "test" in dataset.splits else "all": [samples[row] for row in rows]})


def _check_pictures(spec: ModelSpec, calibration: Dataset | None) -> list[np.ndarray]:
    if not calibration:
        return [to_input(read_image(SAMPLE).pixels, spec.size, spec.greyscale)]
    from lmsdet.exporters.calibration import calibration_pictures

    return calibration_pictures(spec, calibration, CHECK_PICTURES)


def _finish(plan: Plan, spec: ModelSpec, best_score: float | None) -> str:
    """Write what goes beside the file, and say how to use it."""
    name = shlex.quote(plan.path.name)
    if plan.target == "frigate":
        from lmsdet.exporters import frigate

        with replacing(plan.path.with_suffix(".txt")) as scratch:
            scratch.write_text(frigate.label_map(spec), encoding="utf-8")
        return frigate.settings(spec, plan.path, best_score)
    if plan.target == "jetson":
        engine = shlex.quote(plan.path.with_suffix(".engine").name)
        return f"On the Jetson:\n  /usr/src/tensorrt/bin/trtexec --onnx={name} --fp16 --saveEngine={engine}"
    if plan.target == "tftrt" and not plan.converts_here:
        return (
            "This TensorFlow has no TensorRT, so the SavedModel is not converted. Copy it to the Jetson, and there:\n"
            f"  python3 {name}/assets.extra/tftrt.py {name} {name}-trt {plan.trt_precision}"
        )
    return ""
