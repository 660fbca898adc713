"""The ONNX Runtime engine, on TensorRT or CUDA where that runtime has them."""

import numpy as np
import onnxruntime

from lmsdet.core.spec import ModelSpec
from lmsdet.runtime.decoder import Decoded, Outputs, Raw
from lmsdet.runtime.engines import SPEC_KEY

PROVIDERS = ("TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider")


class OnnxEngine:
    def __init__(self, content: bytes, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        providers = [name for name in PROVIDERS if name in onnxruntime.get_available_providers()]
        self._content, self._session = content, onnxruntime.InferenceSession(content, options, providers)
        self.spec = ModelSpec.from_json(self._session.get_modelmeta().custom_metadata_map[SPEC_KEY])
        self.resizable = not isinstance(self._session.get_inputs()[0].shape[1], int)
        self._decoded = "boxes" in [output.name for output in self._session.get_outputs()]

    def run(self, pixels: np.ndarray) -> Outputs:
        names = ["boxes", "scores"] if self._decoded else ["offsets", "logits"]
        where, what = self._session.run(names, {"image": pixels[None].astype(np.float32)})
        return Decoded(where[0], what[0]) if self._decoded else (Raw(where[0]), Raw(what[0]))

    def single_threaded(self) -> OnnxEngine:
        on_cpu = len(self._session.get_providers()) == 1
        return OnnxEngine(self._content, 1) if on_cpu else self
