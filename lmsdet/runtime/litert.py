"""The LiteRT engine, for `.tflite` files."""

import threading
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from lmsdet.core.files import opening_model
from lmsdet.core.spec import ModelSpec
from lmsdet.runtime.decoder import Raw

SPEC_TAG = b"lmsdet-spec:"  # starts the description of a file that carries a spec, which a NUL ends


class LiteRTEngine:
    def __init__(self, path: Path, threads: int, content: bytes | None = None) -> None:
        with opening_model(path):
            # Read, not mapped: a new export over this file must not change a running detector.
            self._path, self._content = path, content or path.read_bytes()
            start = self._content.index(SPEC_TAG) + len(SPEC_TAG)
            self.spec = ModelSpec.from_json(self._content[start : self._content.index(b"\0", start)])
            self._interpreter = Interpreter(model_content=self._content, num_threads=threads)
            self._interpreter.allocate_tensors()
            self._input = self._interpreter.tensor(self._interpreter.get_input_details()[0]["index"])
            offsets, logits = self._interpreter.get_output_details()
        self._outputs = [
            (out["index"], out["quantization"][0] or 1.0, out["quantization"][1]) for out in (offsets, logits)
        ]
        self._lock = threading.Lock()

    def run(self, pixels: np.ndarray) -> tuple[Raw, Raw]:
        with self._lock:
            self._input()[0] = pixels
            self._interpreter.invoke()
            offsets, logits = (Raw(self._interpreter.get_tensor(i)[0], scale, zero) for i, scale, zero in self._outputs)
        return offsets, logits

    def single_threaded(self) -> "LiteRTEngine":
        return LiteRTEngine(self._path, 1, self._content)
