"""`DetectionModel`: the `keras.Model` that users hold."""

import hashlib
import json
import zipfile
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np

from lmsdet.core.boxes import Tensor
from lmsdet.core.detections import Detections
from lmsdet.core.errors import ModelError, TrainingError
from lmsdet.core.files import StrPath, opening_model, replacing
from lmsdet.core.images import ImageLike
from lmsdet.core.spec import ModelSpec, Size, as_classes, as_size
from lmsdet.data.dataset import Dataset
from lmsdet.networks.architectures import build_network
from lmsdet.networks.forward import ON_TENSORFLOW, forward
from lmsdet.networks.heads import carry_classes
from lmsdet.runtime.decoder import DEFAULT_SCORE
from lmsdet.runtime.engines import KerasEngine
from lmsdet.runtime.pipeline import Pipeline
from lmsdet.runtime.tiling import typical_tile
from lmsdet.training.losses import detection_loss
from lmsdet.training.recipe import Recipe, default_choices, following, settle
from lmsdet.training.trainer import Trainer
from lmsdet.training.validation import validate


@keras.saving.register_keras_serializable("lmsdet")
class DetectionModel(keras.Model):
    """RGB from 0 to 255, (B, height, width, 3) -> `offsets` (B, A, 4) and `logits` (B, A, K) for A anchors."""

    def __init__(self, spec: ModelSpec) -> None:
        network = build_network(spec)
        super().__init__(inputs=network.image, outputs=network.outputs, name=spec.architecture)
        self.spec = network.spec
        self.backbone_sources = network.sources

    @property
    def backbone_is_trained(self) -> bool:
        first, weights = next(iter(self.backbone_sources)), self.named_weights
        learnt = weights.get(f"{first}/bias", weights.get(f"{first}_norm/moving_mean"))  # both start at 0
        return bool(np.any(keras.ops.convert_to_numpy(learnt)))

    @property
    def named_weights(self) -> dict[str, keras.Variable]:
        """Every weight by "layer/weight", which is how the zoo and checkpoints store them."""
        return {f"{layer.name}/{weight.name}": weight for layer in self.layers for weight in layer.weights}

    def fingerprint(self) -> str:
        """A short hash of the spec and the weights."""
        digest = hashlib.sha256(self.spec.to_json().encode())
        for variable in self.named_weights.values():
            digest.update(variable.numpy().tobytes())
        return digest.hexdigest()[:16]

    def call(self, inputs: Tensor, training: bool | None = None, mask: Any = None) -> dict[str, Tensor]:
        return forward(self, keras.ops.cast(keras.tree.flatten(inputs)[0], self.compute_dtype), bool(training))

    def compile(self, optimizer: Any = "adam", *args: Any, **kwargs: Any) -> None:
        if ON_TENSORFLOW:
            kwargs.setdefault("jit_compile", False)
        super().compile(optimizer, *args, **kwargs)

    def compute_loss(
        self,
        x: Tensor = None,
        y: Tensor = None,
        y_pred: Tensor = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Tensor:
        image = keras.tree.flatten(x)[0]
        if image is None or tuple(image.shape[1:3]) == self.spec.size[::-1]:
            return sum(self.losses, detection_loss(self.spec, y, y_pred))
        _, height, width, _ = keras.ops.shape(image)
        return sum(self.losses, detection_loss(self.spec, y, y_pred, (width, height)))

    def detect(self, image: ImageLike, score: float = DEFAULT_SCORE, tile: bool | None = None) -> Detections:
        """What scores at least `score` in a picture: a path, a Pillow image or a uint8 RGB array.

        `tile` adds overlapping tiles, for small objects in a large frame. By default it is as the model learnt.
        """
        return Pipeline(KerasEngine(self))(image, score, tile)

    def fit(self, x: Any = None, *args: Any, recipe: Recipe | None = None, **options: Any) -> keras.callbacks.History:
        """Keras's `fit`, which also takes a `Dataset` as `x` and as `validation_data`.

        Unless the model was compiled, `recipe` (or the default one) is followed over this call's epochs. The model
        ends with its averaged weights, as they were in the best epoch where there is a validation `Dataset`.
        """
        if not isinstance(x, Dataset):
            return super().fit(x, *args, **options)
        if args:
            raise TrainingError("A Dataset holds its labels. Give fit's other arguments by name: fit(data, epochs=20).")
        if len(x.splits) > 1:
            raise TrainingError(
                f"This set holds the splits {', '.join(x.splits)}, and training on them all would spoil its scores. "
                "Call fit(data['train'], validation_data=data['val'])."
            )
        recipe = settle(recipe, default_choices(self, x))
        recipe = replace(recipe, batch_size=options.pop("batch_size", None) or recipe.batch_size)
        val_data = options.pop("validation_data") if isinstance(options.get("validation_data"), Dataset) else None
        trainer = Trainer(
            self, x, val_data, recipe, verbose=options.pop("verbose", 1),
            steps_per_epoch=options.pop("steps_per_epoch", None),
            validation_freq=options.pop("validation_freq", 1) if val_data is not None else 1,
        )  # fmt: skip
        trainer.clock.steps = max(trainer.per_epoch * options.pop("epochs", 1), 1)
        trainer.clock.step = trainer.per_epoch * options.pop("initial_epoch", 0)
        with nullcontext() if getattr(self, "optimizer", None) else following(self, recipe):
            return trainer.advance(self, callbacks=options.pop("callbacks", None) or [], **options)

    def use_tiles(self, dataset: Dataset) -> None:
        """From now on learn, validate and detect on tiles, of a size that suits this set's frames."""
        self.spec = replace(self.spec, tile=typical_tile([sample.size for sample in dataset], self.spec.size))

    def evaluate(self, x: Any = None, *args: Any, **options: Any) -> Any:
        """Keras's `evaluate`. A `Dataset` gives `loss`, `map` and `map50_95`; `lmsdet.evaluate` tells more."""
        if not isinstance(x, Dataset):
            return super().evaluate(x, *args, **options)
        return {name.removeprefix("val_"): value for name, value in validate(self, x).items()}

    def adapted(self, classes: Sequence[str] | None = None, size: Size | None = None, **fields: Any) -> DetectionModel:
        """A copy with other classes, size or `fields` of its spec, which keeps every weight that still applies."""
        fields["classes"] = None if classes is None else as_classes(classes)
        fields["size"] = None if size is None else as_size(size)
        spec = replace(self.spec, **{key: value for key, value in fields.items() if value is not None})
        copy = DetectionModel(spec)
        for layer in copy.layers:
            if layer.name.endswith("_logits"):
                carry_classes(self.get_layer(layer.name), self.spec, layer, spec)
            elif layer.weights:
                layer.set_weights(self.get_layer(layer.name).get_weights())
        return copy

    def save(self, filepath: StrPath, overwrite: bool = True, **options: Any) -> None:
        """Write a `.keras` file, whole or not at all."""
        if Path(filepath).suffix != ".keras":
            raise ModelError(f"{filepath} must end in .keras. For other formats, use lmsdet.export.")
        if not overwrite and Path(filepath).exists():
            raise ModelError(f"{filepath} exists. Choose another name, or pass overwrite=True.")
        with replacing(filepath) as scratch:
            super().save(scratch, **options)

    def get_config(self) -> dict[str, Any]:
        return {"spec": self.spec.to_json()}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> DetectionModel:
        return cls(ModelSpec.from_json(config["spec"]))


def load_model(path: StrPath) -> DetectionModel:
    """Reopen a `.keras` file. Only its spec and its weights are read, so no code in it can run."""
    with opening_model(path):
        with zipfile.ZipFile(path) as archive:
            model = DetectionModel.from_config(json.loads(archive.read("config.json"))["config"])
        model.load_weights(path)
    return model
