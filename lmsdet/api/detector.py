"""`Detector`: any model, ready to run."""

import os
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Any, Unpack

from lmsdet.api.models import as_model, is_name
from lmsdet.core.cards import read_card
from lmsdet.core.detections import Detections
from lmsdet.core.errors import LmsdetError, ModelError
from lmsdet.core.files import StrPath, opening_model
from lmsdet.core.sizes import SizeLike
from lmsdet.core.threads import core_count
from lmsdet.runtime.engines import Engine, KerasEngine
from lmsdet.runtime.pipeline import Filters, Pipeline


class Detector(Pipeline):
    """Runs a zoo name, a `.tflite`, `.onnx` or `.keras` file, a SavedModel or a Keras model.

    A zoo name runs its int8 file, if it has one. That, `.tflite` and `.onnx` need no TensorFlow. `threads` defaults to
    the number of cores, 4 at most. One detector may be called from several threads.

    The model's pixel count is spent in each image's own aspect ratio. One number as `size` spends its square instead,
    and a (width, height) is that very input.
    """

    def __init__(self, model: Any = "lms-fast", threads: int | None = None, *, size: SizeLike | None = None) -> None:
        if threads is not None and threads < 1:
            raise ModelError(f"threads is {threads}. Give 1 or more.")
        super().__init__(_open_engine(model, threads or min(core_count(), 4)), threads or core_count(), size)

    def stream(
        self, source: StrPath | int, score: float | None = None, tile: bool | None = None, **filters: Unpack[Filters]
    ) -> Generator[Detections]:
        """A result for each frame of a video, a camera's number or an address, or each image of a folder or a glob.

        A live source never ends, and skips the frames that came while the last was in use. The options are a call's.
        """
        from lmsdet.video.streaming import find_items, stream

        self.query(score, **filters)
        with closing(stream(self, find_items(source), score=score, tile=tile, **filters)) as results:
            for result in results:
                if isinstance(result, LmsdetError):
                    raise result
                yield result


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
