"""`ModelSpec`: all that must be known to build, train, decode or prune a detector."""

import json
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from lmsdet.core.anchors import Level
from lmsdet.core.errors import ModelError

FORMAT = 1
OBJECTIVES = ("aligned", "multibox")
MIN_SIDE, MAX_SIDE = 32, 4096
MAX_CLASSES = 2000
MAX_WIDTH = 8192

Size = int | Sequence[int]


@dataclass(frozen=True)
class ModelSpec:
    """Every saved or exported model carries its spec as JSON.

    `size` is the input's (width, height). `anchors` and `widths` (kernels by layer name) may be left
    empty: building the network fills them in. `tile` is the (width, height) of the picture's window that
    the model learnt on, or None if it learnt on whole pictures.
    """

    architecture: str
    classes: tuple[str, ...]
    size: tuple[int, int]
    objective: str = "aligned"
    greyscale: bool = False
    tile: tuple[int, int] | None = None
    anchors: tuple[Level, ...] = ()
    widths: Mapping[str, int] = field(default_factory=dict)
    first_widths: Mapping[str, int] = field(default_factory=dict)
    pruning_round: int = 0

    def __post_init__(self) -> None:
        names = self.classes
        if not 0 < len(names) <= MAX_CLASSES or not all(isinstance(name, str) and name for name in names):
            raise ModelError(f"classes must be 1 to {MAX_CLASSES} names, such as ['person', 'train'].")
        if len(set(names)) < len(names):
            twice = sorted({name for name in names if names.count(name) > 1})
            raise ModelError(f"classes names {', '.join(twice)} more than once. Give each class once.")
        if len(self.size) != 2 or not all(isinstance(n, int) and MIN_SIDE <= n <= MAX_SIDE for n in self.size):
            raise ModelError(f"The input size is {self.size}. Give a width and a height of {MIN_SIDE} to {MAX_SIDE}.")
        if self.objective not in OBJECTIVES:
            raise ModelError(f"There is no objective {self.objective!r}. Choose {' or '.join(OBJECTIVES)}.")
        if not all(isinstance(n, int) and 0 < n <= MAX_WIDTH for n in self.widths.values()):
            raise ModelError(f"A layer's width must be a whole number from 1 to {MAX_WIDTH}.")

    @property
    def background(self) -> int:
        """How many logits stand before the first class: `multibox` has a softmax with background at 0."""
        return int(self.objective == "multibox")

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})

    @classmethod
    def from_json(cls, text: str | bytes) -> ModelSpec:
        """Raises ValueError, KeyError or TypeError if `text` is no spec."""
        fields = {key: _as_tuples(value) for key, value in dict(json.loads(text)).items()}
        version = fields.pop("format")
        if version > FORMAT:
            raise ModelError(f"It has format {version}, and this lmsdet reads up to {FORMAT}. Upgrade lmsdet.")
        return cls(**{**fields, "anchors": tuple(Level(*level) for level in fields["anchors"])})


def as_classes(names: Iterable[str]) -> tuple[str, ...]:
    """One name alone is one class, not its letters."""
    return (names,) if isinstance(names, str) else tuple(names)


def as_size(size: Size) -> tuple[int, int]:
    """(width, height), from that or from the side of a square."""
    try:
        width, height = size if isinstance(size, Iterable) else (size, size)
        return operator.index(width), operator.index(height)
    except (TypeError, ValueError) as error:
        raise ModelError(f"The size is {size!r}. Give whole numbers: (width, height), or a square's side.") from error


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
