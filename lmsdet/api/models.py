"""From a name or a path to a Keras model."""

from __future__ import annotations  # so that `help` can read signatures that name the Keras model

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lmsdet import zoo
from lmsdet.core.errors import ModelError
from lmsdet.core.files import StrPath

if TYPE_CHECKING:
    from lmsdet.model import DetectionModel


def is_name(model: Any) -> bool:
    """A zoo or architecture name, as against a path or a model."""
    return isinstance(model, str) and Path(model).name == model and "." not in model


def load(path: StrPath) -> DetectionModel:
    """Reopen a `.keras` file, or load a zoo model by name. No code in a file can run."""
    if is_name(path):
        return zoo.load(str(path))
    if Path(path).suffix != ".keras":
        raise ModelError(
            f"{path} is not a .keras file. An exported model runs with lmsdet.Detector, but can't be changed."
        )
    from lmsdet.model import load_model

    return load_model(path)


def as_model(model: StrPath | DetectionModel) -> DetectionModel:
    if isinstance(model, str | os.PathLike):
        return load(model)
    if not hasattr(model, "named_weights"):
        raise ModelError(
            f"A {type(model).__name__} was given. This needs an lmsdet Keras model, a .keras file or a zoo name."
        )
    return model
