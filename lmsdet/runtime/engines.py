"""Engines run a network on one input picture."""

import threading
from typing import Any, Protocol

import numpy as np

from lmsdet.core.spec import ModelSpec
from lmsdet.runtime.decoder import Raw


class Engine(Protocol):
    spec: ModelSpec

    def run(self, pixels: np.ndarray) -> tuple[Raw, Raw]:
        """uint8 RGB at `spec.size` -> offsets (A, 4) and logits (A, K). Safe on several threads."""

    def single_threaded(self) -> "Engine":
        """An engine of its own for one of several workers, which keep the cores busier than one engine's threads."""


class KerasEngine:
    def __init__(self, model: Any) -> None:
        self.model, self.spec = model, model.spec
        self._lock = threading.Lock()

    def run(self, pixels: np.ndarray) -> tuple[Raw, Raw]:
        with self._lock:
            outputs = self.model.predict_on_batch(pixels[None])
        return Raw(outputs["offsets"][0]), Raw(outputs["logits"][0])

    def single_threaded(self) -> "KerasEngine":
        return self  # the back end's threads are the process's
