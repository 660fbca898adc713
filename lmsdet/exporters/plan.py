"""`Plan`: which file an export writes, checked before any work is done."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lmsdet.core.errors import ModelError
from lmsdet.core.spec import ModelSpec
from lmsdet.data.dataset import Dataset
from lmsdet.runtime.engines import SPEC_FILE

SUFFIXES = {
    None: (".tflite", ".onnx"),
    "frigate": (".tflite",),
    "mediapipe": (".tflite",),
    "jetson": (".onnx",),
    "tftrt": (),
}
STOCK_OP_TARGETS = ("frigate", "mediapipe")
STEPS = 200

log = logging.getLogger("lmsdet")


@dataclass(frozen=True)
class Plan:
    path: Path
    target: str | None
    int8: bool
    float16: bool
    calibration: Dataset | None
    qat: bool
    sparsity: float
    steps: int | None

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
            raise ModelError("This export needs pictures to calibrate on, and has none.")
        if (self.qat or self.sparsity) and not (suffixes and self.calibration):
            raise ModelError("qat and sparsity are for an int8 .tflite file, with pictures to tune on.")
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
    def takes_shipped_file(self) -> bool:
        return self.quantised and self.calibration is None

    @property
    def converts_here(self) -> bool:
        from lmsdet.exporters import tftrt

        return tftrt.available()

    @property
    def trt_precision(self) -> str:
        return "INT8" if self.int8 else "FP16" if self.float16 else "FP32"

    @property
    def precision(self) -> str:
        if self.target == "tftrt" and not self.converts_here:
            return "float32"
        return "int8" if self.quantised else "float16" if self.float16 else "float32"

    def write(self, source: Any, spec: ModelSpec, path: Path) -> None:
        """`source` is a Keras model, or the path of a shipped int8 file."""
        if isinstance(source, Path):
            content = source.read_bytes()
        else:
            from lmsdet.networks.forward import ON_TENSORFLOW

            if not ON_TENSORFLOW:
                raise ModelError(
                    "Exporting needs TensorFlow. Save the model, and export it with KERAS_BACKEND=tensorflow."
                )
            if self.target == "tftrt":
                return self._write_saved_model(source, path)
            content = self._convert(source)
        if self.target in STOCK_OP_TARGETS:
            from lmsdet.exporters import mediapipe, stock_op

            content = stock_op.with_stock_op(content, spec)
            content = mediapipe.with_metadata(content, spec) if self.target == "mediapipe" else content
        path.write_bytes(content)

    def _convert(self, model: Any) -> bytes:
        if self.onnx:
            from lmsdet.exporters.onnx import to_onnx

            return to_onnx(model, decoded=self.target == "jetson")
        from lmsdet.exporters import calibration, optimise, tflite

        if not self.calibration:
            return tflite.to_float(model, self.float16)
        steps = self.steps or STEPS
        if self.sparsity:
            from lmsdet.pruning.sparsity import sparse

            log.info("Making it sparse in %d steps of fine-tuning, which take minutes on a CPU.", steps)
            model = sparse(model, self.calibration, self.sparsity, steps)
        log.info("Choosing int8 ranges.")
        ranges = calibration.choose_ranges(model, calibration.calibration_pictures(model.spec, self.calibration))
        if self.qat:
            log.info("Fine-tuning for int8 in %d steps, which take minutes on a CPU.", steps)
            model = optimise.tuned_for_int8(model, self.calibration, ranges, steps)
        return tflite.to_int8(model, ranges)

    def _write_saved_model(self, model: Any, folder: Path) -> None:
        from lmsdet.exporters import calibration, saved_model, tftrt

        pictures = calibration.calibration_pictures(model.spec, self.calibration) if self.calibration else []
        plain = folder.with_name(f"{folder.name}.plain") if self.converts_here else folder
        saved_model.write_saved_model(model, plain, pictures)
        if self.converts_here:
            tftrt.convert(plain, folder, self.trt_precision)
