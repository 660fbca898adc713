"""The zoo's folders, and the card in each."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lmsdet.core.errors import ModelError

_PACKAGE = Path(__file__).parents[1]
ZOO = _PACKAGE / "zoo_files" if (_PACKAGE / "zoo_files").is_dir() else _PACKAGE.parent / "zoo"  # a wheel, a checkout


@dataclass(frozen=True)
class Card:
    """`facts` is the folder's `card.json`: classes, data, recipe, hardware, licences and measured figures."""

    name: str
    facts: dict[str, Any]

    @property
    def weights(self) -> Path:
        return ZOO / self.name / "weights.npz"

    @property
    def int8(self) -> Path | None:
        """None for a model so large that the package has room for its weights alone."""
        return ZOO / self.name / "int8.tflite" if self.precision == "int8" else None

    @property
    def precision(self) -> str:
        """What `Detector(name)` runs, and the key of its figures: `int8` or `float`."""
        return self.facts.get("precision", "int8")


def is_name(model: object) -> bool:
    """A zoo's or an architecture's name, as against a path or a model."""
    return isinstance(model, str) and Path(model).name == model and "." not in model


def zoo_names() -> list[str]:
    return sorted(card.parent.name for card in ZOO.glob("*/card.json"))


def read_card(name: str) -> Card:
    if name.lower() not in zoo_names():
        raise ModelError(f"The zoo has no model {name!r}. It has: {', '.join(zoo_names())}.")
    return Card(name.lower(), json.loads((ZOO / name.lower() / "card.json").read_bytes()))
