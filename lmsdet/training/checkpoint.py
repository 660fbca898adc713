"""A run's checkpoint: weights, optimiser and progress in one file, so that a kill never parts them."""

import json
from pathlib import Path
from typing import Any

import keras
import numpy as np

from lmsdet.core.errors import ModelError
from lmsdet.core.files import opening_model, replacing

FORMAT = 1


def _variables(model: keras.Model) -> dict[str, keras.Variable]:
    """By name, since the order of a model's layers can change with its input size."""
    return model.named_weights | {f"optimiser/{v.name}": v for v in model.optimizer.variables}


def write_checkpoint(path: Path, model: keras.Model, state: dict[str, Any]) -> None:
    with replacing(path) as scratch:
        arrays = {key: variable.numpy() for key, variable in _variables(model).items()}
        np.savez(scratch, state=json.dumps({"format": FORMAT, **state}), **arrays)


def read_state(path: Path) -> dict[str, Any]:
    with opening_model(path), np.load(path) as stored:
        state = json.loads(stored["state"].item())
        if state.pop("format") > FORMAT:
            raise ModelError("A newer lmsdet wrote it. Upgrade lmsdet.")
        settings = state["settings"]
        settings["augmentation"] = {"keep_shape": False, "night": 0.0} | settings["augmentation"]  # new in 0.3.0
        return state


def restore(path: Path, model: keras.Model) -> None:
    """Into a model that is compiled as the stored one was."""
    with opening_model(path), np.load(path) as stored:
        for key, variable in _variables(model).items():
            variable.assign(stored[key])
