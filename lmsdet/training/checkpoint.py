"""A run's checkpoint: weights, their average, optimiser and progress in one file, so that a kill never parts them."""

import json
from pathlib import Path
from typing import Any

import keras
import numpy as np

from lmsdet.core.files import opening_model
from lmsdet.core.migrations import migrated, stamped
from lmsdet.core.writing import any_file, replacing
from lmsdet.training.averaging import WeightAverage


def _variables(model: keras.Model) -> dict[str, keras.Variable]:
    """By name, since the order of a model's layers can change with its input size."""
    return model.named_weights | {f"optimiser/{v.name}": v for v in model.optimizer.variables}


def write_checkpoint(path: Path, model: keras.Model, average: WeightAverage, state: dict[str, Any]) -> None:
    arrays = {key: variable.numpy() for key, variable in _variables(model).items()}
    arrays |= {f"average/{key}": values for key, values in average.weights.items()}
    state = stamped("checkpoint", {"average": {"steps": average.steps, "averaged": average.averaged}, **state})
    with replacing(path, any_file) as scratch:
        np.savez(scratch, state=json.dumps(state), **arrays)


def read_state(path: Path) -> dict[str, Any]:
    with opening_model(path), np.load(path) as stored:
        return migrated("checkpoint", json.loads(stored["state"].item()))


def read_average(path: Path) -> WeightAverage:
    with opening_model(path), np.load(path) as stored:
        weights = {key.removeprefix("average/"): stored[key] for key in stored if key.startswith("average/")}
    return WeightAverage(weights, **read_state(path)["average"])


def restore(path: Path, model: keras.Model) -> None:
    """Into a model that is compiled as the stored one was."""
    with opening_model(path), np.load(path) as stored:
        for key, variable in _variables(model).items():
            variable.assign(stored[key])
