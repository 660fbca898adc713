"""`ExportPlan`: which file an export writes, checked before any work is done."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lmsdet.core.errors import ModelError
from lmsdet.data.dataset import Dataset
from lmsdet.data.reading import DatasetLike, as_dataset
from lmsdet.exporters import tftrt
from lmsdet.runtime.engines import SPEC_FILE

SUFFIXES = {
    None: (".tflite", ".onnx"),
    "frigate": (".tflite",),
    "mediapipe": (".tflite",),
    "jetson": (".onnx",),
    "tftrt": (),
}
STOCK_OP_TARGETS = ("frigate", "mediapipe")
MAX_DROP = 0.1
STEPS = 200


@dataclass(frozen=True)
class ExportPlan:
    path: Path
    target: str | None
    int8: bool
    float16: bool
    calibration: Dataset | None
    qat: bool
    sparsity: float
    steps: int | None
    max_drop: float
    scored: Dataset | None  # to measure mAP on
    must_score: bool  # or else images of other classes calibrate, and give no mAP
    shipped: Path | None = None  # the int8 file to start from

    def __post_init__(self) -> None:
        if self.target not in SUFFIXES:
            raise ModelError(f"There is no target {self.target!r}. Choose one of: {', '.join(filter(None, SUFFIXES))}.")
        suffixes = SUFFIXES[self.target]
        if suffixes and (self.path.suffix.lower() not in suffixes or self.path.is_dir()):
            raise ModelError(f"{self.path} must end in {' or '.join(suffixes)}, and be no folder.")
        if not suffixes and self.path.exists() and not (self.path / SPEC_FILE).exists():
            raise ModelError(f"{self.path} exists, and is not an earlier export. Choose a new folder.")
        if self.float16 and self.quantised:
            raise ModelError("Choose either int8 or float16. Frigate and MediaPipe files are int8.")
        if self.onnx and (self.int8 or self.float16):
            raise ModelError("ONNX files are float32. TensorRT makes them float16 on the device.")
        if not self.calibration and (self.calibration is not None or (self.int8 and not suffixes)):
            raise ModelError("This export needs images to calibrate on, and has none.")
        if (self.qat or self.sparsity) and not (suffixes and self.calibration):
            raise ModelError("qat and sparsity are for an int8 .tflite file, with images to tune on.")
        if not 0 <= self.sparsity < 1 or (self.steps is not None and self.steps < 1):
            raise ModelError("sparsity must be from 0 to below 1, and steps 1 or more.")
        if self.steps and not (self.qat or self.sparsity):
            raise ModelError("steps is the length of qat's or sparsity's fine-tuning. Add one, or leave steps out.")

    @property
    def onnx(self) -> bool:
        return self.target != "tftrt" and self.path.suffix.lower() == ".onnx"

    @property
    def quantised(self) -> bool:
        return self.int8 or self.target in STOCK_OP_TARGETS

    @property
    def tuning_steps(self) -> int:
        return self.steps or STEPS

    @property
    def converts_here(self) -> bool:
        return tftrt.available()

    @property
    def trt_precision(self) -> str:
        return "INT8" if self.int8 else "FP16" if self.float16 else "FP32"

    @property
    def precision(self) -> str:
        if self.target == "tftrt" and not self.converts_here:
            return "float32"
        return "int8" if self.quantised else "float16" if self.float16 else "float32"


def plan_export(
    path: Path, int8: DatasetLike | bool | None, data: DatasetLike | None, shipped: Path | None, measure: bool,
    **options: Any,
) -> ExportPlan:  # fmt: skip
    """From the arguments of `export`. `shipped` is the model's int8 file in the zoo, if it has one."""
    if not measure and (data is not None or options["sparsity"]):
        raise ModelError("data is for measuring mAP, and sparsity can cost much of it. Let it be measured.")
    given = None if int8 is None or isinstance(int8, bool) else as_dataset(int8)
    scored = given if data is None else as_dataset(data)
    plan = ExportPlan(
        path,
        int8=int8 is True or given is not None,
        calibration=None if given is None else _split(given, "train"),
        scored=_split(scored, "val") if measure and scored else None,
        must_score=data is not None,
        **options,
    )
    if not plan.quantised or given is not None:
        return plan
    if not shipped:
        raise ModelError(
            "This export is int8, which needs images to calibrate on. Give them: int8=data, or --int8 DATA."
        )
    return replace(plan, shipped=shipped)


def _split(dataset: Dataset, name: str) -> Dataset:
    return dataset[name] if name in dataset.splits else dataset
