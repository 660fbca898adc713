"""What a user means by a model: a zoo name, a path or an object. It is decided here, and nowhere else."""

from __future__ import annotations  # so that `help` can read signatures that name the Keras model

import os
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from lmsdet import zoo
from lmsdet.core.cards import is_name, read_card, zoo_names
from lmsdet.core.errors import ModelError
from lmsdet.core.files import StrPath, opening_model
from lmsdet.runtime.engines import Engine, KerasEngine
from lmsdet.runtime.pipeline import Pipeline

if TYPE_CHECKING:
    from lmsdet.model import DetectionModel


class Kind(Enum):
    ZOO_NAME = auto()
    OTHER_NAME = auto()  # an architecture's, perhaps
    KERAS_FILE = auto()
    TFLITE_FILE = auto()
    ONNX_FILE = auto()
    SAVED_MODEL = auto()
    OTHER_PATH = auto()
    KERAS_MODEL = auto()
    DETECTOR = auto()
    OTHER_OBJECT = auto()  # a function, perhaps


NAMES = (Kind.ZOO_NAME, Kind.OTHER_NAME)
FOREIGN = (Kind.OTHER_NAME, Kind.OTHER_PATH, Kind.OTHER_OBJECT)
BY_SUFFIX = {".keras": Kind.KERAS_FILE, ".tflite": Kind.TFLITE_FILE, ".onnx": Kind.ONNX_FILE}


class Resolved(NamedTuple):
    kind: Kind
    given: Any

    @property
    def files(self) -> list[Path]:
        """What it is read from, which no output may replace."""
        return [Path(self.given)] if isinstance(self.given, os.PathLike) else []

    @property
    def shipped_int8(self) -> Path | None:
        return read_card(self.given).int8 if self.kind in NAMES else None

    def keras_model(self) -> DetectionModel:
        if self.kind is Kind.KERAS_MODEL:
            return self.given
        if self.kind in NAMES:
            return zoo.load(self.given)
        if self.kind is Kind.KERAS_FILE:
            from lmsdet.model import load_model

            return load_model(self.given)
        if self.files:
            raise ModelError(
                f"{self.given} is not a .keras file. An exported model runs with lmsdet.Detector, but can't be changed."
            )
        raise ModelError(
            f"A {type(self.given).__name__} was given. This needs an lmsdet Keras model, a .keras file or a zoo name."
        )

    def engine(self, threads: int) -> Engine:
        """A file is read and not mapped, so a new export over it can't change a running detector."""
        if int8 := self.shipped_int8:
            return resolve(int8).engine(threads)
        match self.kind:
            case Kind.DETECTOR:
                return self.given.engine
            case Kind.SAVED_MODEL:
                from lmsdet.exporters.saved_model import SavedModelEngine

                return SavedModelEngine(self.given)
            case Kind.TFLITE_FILE:
                from lmsdet.runtime.litert import LiteRTEngine

                with opening_model(self.given):
                    return LiteRTEngine(self.given.read_bytes(), threads)
            case Kind.ONNX_FILE:
                from lmsdet.runtime.onnx import OnnxEngine

                with opening_model(self.given):
                    return OnnxEngine(self.given.read_bytes(), threads)
            case Kind.OTHER_PATH:
                with opening_model(self.given):
                    raise ModelError(
                        "Give a .tflite, .onnx or .keras file, a SavedModel's folder, or a name from `lmsdet zoo`."
                    )
        return KerasEngine(self.keras_model())


def resolve(model: Any) -> Resolved:
    if isinstance(model, Pipeline):
        return Resolved(Kind.DETECTOR, model)
    if not isinstance(model, str | os.PathLike):
        return Resolved(Kind.KERAS_MODEL if hasattr(model, "named_weights") else Kind.OTHER_OBJECT, model)
    path = Path(model).expanduser()
    if (path / "saved_model.pb").exists():
        return Resolved(Kind.SAVED_MODEL, path)
    if is_name(model):
        return Resolved(Kind.ZOO_NAME if str(model).lower() in zoo_names() else Kind.OTHER_NAME, model)
    return Resolved(BY_SUFFIX.get(path.suffix.lower(), Kind.OTHER_PATH), path)


def load(path: StrPath) -> DetectionModel:
    """Reopen a `.keras` file, or load a zoo model by name. No code in a file can run."""
    return resolve(path).keras_model()
