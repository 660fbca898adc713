"""`Detector`: any model, ready to run."""

from collections.abc import Generator
from contextlib import closing
from typing import Any, Unpack

from lmsdet.api.resolver import Kind, resolve
from lmsdet.core.detections import Detections
from lmsdet.core.errors import LmsdetError, ModelError
from lmsdet.core.files import StrPath
from lmsdet.core.sizes import SizeLike
from lmsdet.core.threads import core_count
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
        super().__init__(resolve(model).engine(threads or min(core_count(), 4)), threads or core_count(), size)

    def stream(
        self, source: StrPath | int, score: float | None = None, tile: bool | None = None, *, track: bool = False,
        **filters: Unpack[Filters],
    ) -> Generator[Detections]:  # fmt: skip
        """A result for each frame of a video, a camera's number or an address, or each image of a folder or a glob.

        A live source never ends, and skips the frames that came while the last was in use. The options are a call's.
        With `track`, `ids` numbers the objects, and one that is being followed stays in down to half of `score`.
        """
        from lmsdet.runtime.streaming import find_items, stream

        self.query(score, **filters)
        with closing(stream(self, find_items(source), track, score, tile=tile, **filters)) as results:
            for result in results:
                if isinstance(result, LmsdetError):
                    raise result
                yield result


def as_detector(model: Any, size: SizeLike | None) -> Detector:
    """One that is a detector already keeps its own size and threads, unless `size` is given."""
    return model if resolve(model).kind is Kind.DETECTOR and size is None else Detector(model, size=size)
