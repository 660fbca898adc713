"""Small-object detectors for small devices. Each name is imported on first use, so this import is instant."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lmsdet import callbacks as callbacks
    from lmsdet import zoo as zoo
    from lmsdet.api.average import average as average
    from lmsdet.api.detector import Detector as Detector
    from lmsdet.api.evaluate import evaluate as evaluate
    from lmsdet.api.export import export as export
    from lmsdet.api.label import label as label
    from lmsdet.api.prune import prune as prune
    from lmsdet.api.resolver import load as load
    from lmsdet.api.watch import watch as watch
    from lmsdet.core.detections import Detections as Detections
    from lmsdet.core.errors import LmsdetError as LmsdetError
    from lmsdet.data import Dataset as Dataset
    from lmsdet.data import Sample as Sample
    from lmsdet.data import read_dataset as read_dataset
    from lmsdet.data.augment import Augmentation as Augmentation
    from lmsdet.data.writing import convert as convert
    from lmsdet.pruning.cut import prune_once as prune_once
    from lmsdet.training.recipe import Recipe as Recipe
    from lmsdet.training.run import train as train

__version__ = "0.6.0"

_MODULES = ("callbacks", "zoo")
_HOMES = {
    "Augmentation": "data.augment",
    "Dataset": "data",
    "Detections": "core.detections",
    "Detector": "api.detector",
    "LmsdetError": "core.errors",
    "Recipe": "training.recipe",
    "Sample": "data",
    "average": "api.average",
    "convert": "data.writing",
    "evaluate": "api.evaluate",
    "export": "api.export",
    "label": "api.label",
    "load": "api.resolver",
    "prune": "api.prune",
    "prune_once": "pruning.cut",
    "read_dataset": "data",
    "train": "training.run",
    "watch": "api.watch",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"lmsdet.{name}")
    if name in _HOMES:
        return getattr(import_module(f"lmsdet.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'lmsdet' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_MODULES, *_HOMES, "__version__"])
