"""`ModelSpec`: all that must be known to build, train, decode or prune a detector."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from lmsdet.core.anchors import Level, resized_levels
from lmsdet.core.errors import ModelError
from lmsdet.core.migrations import migrated, stamped
from lmsdet.core.sizes import Size, check_size

LATER_FIELDS = ("keep_shape", "branches", "metadata")  # than format 1
OBJECTIVES = ("aligned", "multibox")
FIXED_SIZE = ("ssd300", "fused-ssd")  # their last maps are convolved without padding
MAX_CLASSES = 2000
MAX_WIDTH = 8192
MAX_BRANCHES = 8


@dataclass(frozen=True)
class Metadata:
    """How to use a model, as against what it is.

    `score` is the confidence threshold with the best F1 on validation data, and `validation` has the figures on that
    data. `watch` holds defaults for the settings of `lmsdet.watch`.
    """

    score: float | None = None
    validation: Mapping[str, float] = field(default_factory=dict)
    watch: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ModelSpec:
    """Every saved or exported model carries its spec as JSON.

    `size` is the input's (width, height). `anchors` and `widths` (kernels by layer name) may be left
    empty: building the network fills them in. `tile` is the (width, height) of the image's window that
    the model learnt on, or None if it learnt on whole images. With `keep_shape`, detection spends the pixels of
    `size` in each image's own aspect ratio; without, it stretches the image to `size`. Each of
    `branches` has heads of its own on the one backbone; a second is added to learn more classes.
    """

    architecture: str
    classes: tuple[str, ...]
    size: Size
    objective: str = "aligned"
    greyscale: bool = False
    tile: Size | None = None
    anchors: tuple[Level, ...] = ()
    widths: Mapping[str, int] = field(default_factory=dict)
    first_widths: Mapping[str, int] = field(default_factory=dict)
    pruning_round: int = 0
    keep_shape: bool = True
    branches: int = 1
    metadata: Metadata = field(default_factory=Metadata, compare=False)

    def __post_init__(self) -> None:
        names = self.classes
        if not 0 < len(names) <= MAX_CLASSES or not all(isinstance(name, str) and name for name in names):
            raise ModelError(f"classes must be 1 to {MAX_CLASSES} names, such as ['person', 'train'].")
        if len(set(names)) < len(names):
            twice = sorted({name for name in names if names.count(name) > 1})
            raise ModelError(f"classes names {', '.join(twice)} more than once. Give each class once.")
        check_size(self.size)
        if self.objective not in OBJECTIVES:
            raise ModelError(f"There is no objective {self.objective!r}. Choose {' or '.join(OBJECTIVES)}.")
        if not 0 < self.branches <= MAX_BRANCHES:
            raise ModelError(f"Classes can be added {MAX_BRANCHES - 1} times at most. Train on the joined datasets.")
        if not all(isinstance(n, int) and 0 < n <= MAX_WIDTH for n in self.widths.values()):
            raise ModelError(f"A layer's width must be a whole number from 1 to {MAX_WIDTH}.")

    @property
    def background(self) -> int:
        """How many logits stand before the first class: `multibox` has a softmax with background at 0."""
        return int(self.objective == "multibox")

    @property
    def resizable(self) -> bool:
        """Whether its layers take other inputs than `size`."""
        return self.architecture not in FIXED_SIZE

    def levels_at(self, size: Size) -> Sequence[Level]:
        """The anchors of an input of that size."""
        return self.anchors if size == self.size else resized_levels(self.anchors, size)

    def to_json(self) -> str:
        return json.dumps(stamped("spec", asdict(self)))

    def network_json(self) -> str:
        """The fields of format 1 alone, so that a stored fingerprint of them holds in every later format."""
        fields = {key: value for key, value in asdict(self).items() if key not in LATER_FIELDS}
        return json.dumps({"format": 1, **fields})

    @classmethod
    def from_json(cls, text: str | bytes) -> ModelSpec:
        """Raises ValueError, KeyError or TypeError if `text` is no spec."""
        stored = migrated("spec", json.loads(text))
        fields = {key: _as_tuples(value) for key, value in stored.items()}
        fields["anchors"] = tuple(Level(*level) for level in fields["anchors"])
        fields["metadata"] = Metadata(**fields.get("metadata", {}))
        return cls(**fields)


def as_classes(names: Iterable[str]) -> tuple[str, ...]:
    """One name alone is one class, not its letters."""
    return (names,) if isinstance(names, str) else tuple(names)


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
