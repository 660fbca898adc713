"""Trained detectors by name, and untrained ones by architecture."""

from __future__ import annotations  # so that `help` can read signatures that name the Keras model

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from lmsdet.core.cards import Card, read_card, zoo_names
from lmsdet.core.files import StrPath, opening_model
from lmsdet.core.sizes import SizeLike, as_size
from lmsdet.core.spec import ModelSpec, as_classes
from lmsdet.core.writing import any_file, replacing

if TYPE_CHECKING:
    from lmsdet.model import DetectionModel


def cards() -> list[Card]:
    """What the zoo holds."""
    return [read_card(name) for name in zoo_names()]


def load(
    name: str, classes: Sequence[str] | None = None, size: SizeLike | None = None, *, greyscale: bool | None = None
) -> DetectionModel:
    """A trained model. It needs no network.

    With `classes` it keeps what it knows of those, and has the rest to learn. `size` is another input
    (width, height), or one side of a square. With no `size`, training on a `Dataset` chooses one that suits it.
    """
    path = read_card(name).weights
    from lmsdet.model import DetectionModel

    with opening_model(path), np.load(path) as stored:
        model = DetectionModel(ModelSpec.from_json(stored["spec"].item()))
        for key, variable in model.named_weights.items():
            variable.assign(stored[key].astype(np.float32))
    model.size_is_open = True
    if classes is None and size is None and greyscale is None:
        return model
    return model.adapted(classes, size, greyscale=greyscale)


def build(
    architecture: str, classes: Sequence[str], pretrained: bool = True, *,
    size: SizeLike | None = None, objective: str | None = None, greyscale: bool = False,
) -> DetectionModel:  # fmt: skip
    """An untrained detector. `pretrained` loads its backbone's ImageNet weights from huggingface.co."""
    from lmsdet.model import DetectionModel
    from lmsdet.networks import imagenet
    from lmsdet.networks.architectures import find_architecture

    table = find_architecture(architecture)
    sides = as_size(table.side if size is None else size)
    model = DetectionModel(ModelSpec(architecture, as_classes(classes), sides, objective or table.objective, greyscale))
    model.size_is_open = size is None
    if pretrained:
        imagenet.load_backbone(model, model.backbone_sources, imagenet.download(*table.backbone.weights))
    return model


def write_weights(model: DetectionModel, path: StrPath) -> None:
    """The zoo's own format: float16 kernels. Vectors stay float32, as a variance can pass float16's range."""
    arrays = {key: v.numpy().astype(np.float16 if v.ndim > 1 else np.float32) for key, v in model.named_weights.items()}
    with replacing(path, any_file) as scratch:
        np.savez_compressed(scratch, spec=model.spec.to_json(), **arrays)
