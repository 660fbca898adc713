"""Engines run a network on one input image."""

import os
import threading
from typing import Any, Protocol

import numpy as np

from lmsdet.core.spec import ModelSpec
from lmsdet.runtime.decoder import Outputs, Raw

SPEC_KEY = "lmsdet-spec"  # under which an exported file carries its spec
SPEC_FILE = "assets.extra/lmsdet.json"  # where a SavedModel does


class Engine(Protocol):
    spec: ModelSpec
    resizable: bool  # whether it takes inputs that differ from `spec.size` by whole steps

    def run(self, pixels: np.ndarray) -> Outputs:
        """A uint8 RGB input -> its outputs for every anchor. Safe on several threads."""

    def single_threaded(self) -> Engine:
        """An engine of its own for one of several workers, which keep the cores busier than one engine's threads."""


class KerasEngine:
    def __init__(self, model: Any) -> None:
        self.model, self.spec, self.resizable = model, model.spec, model.spec.resizable
        self._lock = threading.Lock()

    def run(self, pixels: np.ndarray) -> Outputs:
        outputs = self.run_batch(pixels[None])
        return Raw(outputs["offsets"][0]), Raw(outputs["logits"][0])

    def run_batch(self, batch: np.ndarray) -> dict[str, np.ndarray]:
        # Where it was switched on for training, oneDNN can take 100 times as long on one image as on two.
        twice = len(batch) == 1 and os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "1"
        with self._lock:
            outputs = self.model.predict_on_batch(batch.repeat(2, 0) if twice else batch)
        return {name: values[: len(batch)].astype(np.float32, copy=False) for name, values in outputs.items()}

    def single_threaded(self) -> KerasEngine:
        return self  # the back end's threads are the process's
