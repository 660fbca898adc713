"""The LiteRT engine, for `.tflite` files."""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from lmsdet.core.sizes import Size
from lmsdet.core.spec import ModelSpec
from lmsdet.runtime.decoder import Decoded, Outputs, Raw
from lmsdet.runtime.engines import SPEC_KEY
from lmsdet.runtime.fitting import KEPT_SIZES

SPEC_TAG = f"{SPEC_KEY}:".encode()  # starts the file's description, which holds the spec and ends with a NUL
GREETING = b"INFO: Created TensorFlow Lite XNNPACK delegate for CPU.\n"
_first_network = threading.Lock()  # taken once, and never given back


class LiteRTEngine:
    def __init__(self, content: bytes, threads: int) -> None:
        self.spec = spec = spec_of(content)
        self._content, self._lock = content, threading.Lock()
        with _without_greeting():
            own = _Network(content, threads)
        # The stock op holds the anchors of one size, and a float file of format 1 reshapes the image itself.
        reshapes_image = any(len(shape) > 3 for _, shape in _operators(content, schema.BuiltinOperator.RESHAPE))
        self.resizable = spec.resizable and len(own.outputs) == 2 and not reshapes_image

        @lru_cache(KEPT_SIZES)
        def network_at(size: Size) -> _Network:
            return own if size == spec.size else _Network(with_input_size(content, spec, size), threads, size)

        self._network_at = network_at

    def run(self, pixels: np.ndarray) -> Outputs:
        with self._lock:
            outputs = self._network_at((pixels.shape[1], pixels.shape[0])).run(pixels)
        if len(outputs) == 2:
            return outputs[0], outputs[1]
        boxes, labels, scores, count = (output.values for output in outputs)  # the stock post-processing op's
        found = slice(int(count))
        table = (labels[found, None] == np.arange(len(self.spec.classes))) * scores[found, None]
        return Decoded(boxes[found, [1, 0, 3, 2]] * np.array(self.spec.size * 2, np.float32), table)

    def single_threaded(self) -> LiteRTEngine:
        return LiteRTEngine(self._content, 1)


def spec_of(content: bytes) -> ModelSpec:
    start = content.index(SPEC_TAG) + len(SPEC_TAG)
    return ModelSpec.from_json(content[start : content.index(b"\0", start)])


class _Network:
    def __init__(self, content: bytes, threads: int, size: Size | None = None) -> None:
        self.interpreter = Interpreter(model_content=content, num_threads=threads)
        image = self.interpreter.get_input_details()[0]["index"]
        if size:
            self.interpreter.resize_tensor_input(image, [1, size[1], size[0], 3])
        self.interpreter.allocate_tensors()
        self.input = self.interpreter.tensor(image)
        self.outputs = [(out["index"], *out["quantization"]) for out in self.interpreter.get_output_details()]

    def run(self, pixels: np.ndarray) -> list[Raw]:
        self.input()[0] = pixels
        self.interpreter.invoke()
        return [Raw(self.interpreter.get_tensor(index)[0], scale or 1.0, zero) for index, scale, zero in self.outputs]


@contextmanager
def _without_greeting() -> Iterator[None]:
    """LiteRT prints `GREETING` for a process's first network, and has no setting against it. All else is passed on."""
    if not _first_network.acquire(blocking=False):
        yield
        return
    with tempfile.TemporaryFile() as held, os.fdopen(os.dup(2), "wb") as stderr:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)
            held.seek(0)
            stderr.write(held.read().replace(GREETING, b""))


def _operators(content: bytes | bytearray, code: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Of each such operator: the shape of its first input, and a view of its second, an int32 constant."""
    file = schema.Model.GetRootAs(content)
    graph = file.Subgraphs(0)
    codes = [file.OperatorCodes(index).BuiltinCode() for index in range(file.OperatorCodesLength())]
    for operator in map(graph.Operators, range(graph.OperatorsLength())):
        if codes[operator.OpcodeIndex()] == code:
            source, constant = map(graph.Tensors, operator.InputsAsNumpy())
            yield source.ShapeAsNumpy(), file.Buffers(constant.Buffer()).DataAsNumpy().view("<i4")


def with_input_size(content: bytes, spec: ModelSpec, size: Size) -> bytes:
    """The file with its constants rewritten for another input, from which LiteRT infers all the shapes.

    They are changed in place, as unpacking and packing the whole file would take far longer.
    """
    copy = bytearray(content)
    cells = {old.cells: new.cells for old, new in zip(spec.anchors, spec.levels_at(size), strict=True)}
    for (_, rows, columns, _), doubled in _operators(copy, schema.BuiltinOperator.RESIZE_NEAREST_NEIGHBOR):
        doubled[:] = 2 * np.array(cells[columns, rows][::-1])
    for _, shape in _operators(copy, schema.BuiltinOperator.RESHAPE):
        shape[1] = -1  # a map's anchors
    return bytes(copy)
