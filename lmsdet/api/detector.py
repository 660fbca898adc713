"""`Detector`: any model, ready to run."""

import os
from pathlib import Path
from typing import Any

from lmsdet.api.models import as_model, is_name
from lmsdet.core.cards import read_card
from lmsdet.core.errors import ModelError
from lmsdet.core.threads import core_count
from lmsdet.runtime.engines import Engine, KerasEngine
from lmsdet.runtime.pipeline import Pipeline


class Detector(Pipeline):
    """Runs a zoo name, a `.tflite`, `.onnx` or `.keras` file, or a Keras model.

    A zoo name runs its int8 file. Only `.keras` files and Keras models need TensorFlow. `threads` defaults to
    the number of cores, 4 at most. One detector may be called from several threads.
    """

    def __init__(self, model: Any = "lms-fast", threads: int | None = None) -> None:
        if threads is not None and threads < 1:
            raise ModelError(f"threads is {threads}. Give 1 or more.")
        super().__init__(_open_engine(model, threads or min(core_count(), 4)), threads or core_count())


def _open_engine(model: Any, threads: int) -> Engine:
    if isinstance(model, Pipeline):
        return model.engine
    if is_name(model) and not Path(model, "saved_model.pb").exists():
        model = read_card(model).int8
    if not isinstance(model, str | os.PathLike) or Path(model).suffix == ".keras":
        return KerasEngine(as_model(model))
    path = Path(model)
    if path.suffix.lower() == ".tflite":
        from lmsdet.runtime.litert import LiteRTEngine

        return LiteRTEngine(path, threads)
    raise ModelError(f"{path} is not a model. Give a .tflite, .onnx or .keras file, or a name from `lmsdet zoo`.")
