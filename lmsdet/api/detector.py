"""`Detector`: any model, ready to run."""

import os
from pathlib import Path
from typing import Any

from lmsdet.api.models import as_model, is_name
from lmsdet.core.cards import read_card
from lmsdet.core.errors import ModelError
from lmsdet.core.files import opening_model
from lmsdet.core.threads import core_count
from lmsdet.runtime.engines import Engine, KerasEngine
from lmsdet.runtime.pipeline import Pipeline


class Detector(Pipeline):
    """Runs a zoo name, a `.tflite`, `.onnx` or `.keras` file, a SavedModel or a Keras model.

    A zoo name runs its int8 file, if it has one. That, `.tflite` and `.onnx` need no TensorFlow. `threads` defaults to
    the number of cores, 4 at most. One detector may be called from several threads.
    """

    def __init__(self, model: Any = "lms-fast", threads: int | None = None) -> None:
        if threads is not None and threads < 1:
            raise ModelError(f"threads is {threads}. Give 1 or more.")
        super().__init__(_open_engine(model, threads or min(core_count(), 4)), threads or core_count())


def _open_engine(model: Any, threads: int) -> Engine:
    if isinstance(model, Pipeline):
        return model.engine
    if isinstance(model, str | os.PathLike) and Path(model, "saved_model.pb").exists():
        from lmsdet.exporters.saved_model import SavedModelEngine

        return SavedModelEngine(Path(model))
    if is_name(model):
        model = read_card(model).int8 or as_model(model)
    if not isinstance(model, str | os.PathLike) or Path(model).suffix == ".keras":
        return KerasEngine(as_model(model))
    path = Path(model)
    with opening_model(path):  # a file is read, not mapped, so a new export over it can't change a running detector
        if path.suffix.lower() == ".tflite":
            from lmsdet.runtime.litert import LiteRTEngine

            return LiteRTEngine(path.read_bytes(), threads)
        if path.suffix.lower() == ".onnx":
            from lmsdet.runtime.onnx import OnnxEngine

            return OnnxEngine(path.read_bytes(), threads)
        raise ModelError("Give a .tflite, .onnx or .keras file, a SavedModel's folder, or a name from `lmsdet zoo`.")
