"""The LiteRT engine, for `.tflite` files."""

import threading

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from lmsdet.core.spec import ModelSpec
from lmsdet.runtime.decoder import Decoded, Outputs, Raw
from lmsdet.runtime.engines import SPEC_KEY

SPEC_TAG = f"{SPEC_KEY}:".encode()  # starts the file's description, which holds the spec and ends with a NUL


class LiteRTEngine:
    def __init__(self, content: bytes, threads: int) -> None:
        start = content.index(SPEC_TAG) + len(SPEC_TAG)
        self.spec = ModelSpec.from_json(content[start : content.index(b"\0", start)])
        self._content, self._lock = content, threading.Lock()
        self._interpreter = Interpreter(model_content=content, num_threads=threads)
        self._interpreter.allocate_tensors()
        self._input = self._interpreter.tensor(self._interpreter.get_input_details()[0]["index"])
        self._outputs = [(out["index"], *out["quantization"]) for out in self._interpreter.get_output_details()]

    def run(self, pixels: np.ndarray) -> Outputs:
        with self._lock:
            self._input()[0] = pixels
            self._interpreter.invoke()
            outputs = [Raw(self._interpreter.get_tensor(i)[0], scale or 1.0, zero) for i, scale, zero in self._outputs]
        if len(outputs) == 2:
            return outputs[0], outputs[1]
        boxes, labels, scores, count = (output.values for output in outputs)  # the stock post-processing op's
        found = slice(int(count))
        table = (labels[found, None] == np.arange(len(self.spec.classes))) * scores[found, None]
        return Decoded(boxes[found, [1, 0, 3, 2]] * np.array(self.spec.size * 2, np.float32), table)

    def single_threaded(self) -> LiteRTEngine:
        return LiteRTEngine(self._content, 1)
