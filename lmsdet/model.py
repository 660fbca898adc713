"""`DetectionModel`: the `keras.Model` that users hold."""

import hashlib
import json
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import keras
import numpy as np

from lmsdet.core.anchors import anchor_grid, resized_levels
from lmsdet.core.boxes import Tensor
from lmsdet.core.class_names import match_names
from lmsdet.core.detections import Detections
from lmsdet.core.errors import ModelError, TrainingError
from lmsdet.core.files import StrPath, opening_model
from lmsdet.core.images import ImageLike
from lmsdet.core.sizes import STEP, SizeLike, as_size, rounded_up
from lmsdet.core.spec import Metadata, ModelSpec, as_classes
from lmsdet.core.writing import any_file, replacing
from lmsdet.data.dataset import Sample
from lmsdet.data.reading import DatasetLike, as_dataset
from lmsdet.networks.architectures import branch_prefix, build_network
from lmsdet.networks.forward import ON_TENSORFLOW, forward
from lmsdet.networks.heads import carry_classes, silence_classes
from lmsdet.runtime.engines import KerasEngine
from lmsdet.runtime.pipeline import Filters, Pipeline
from lmsdet.runtime.windows import typical_tile
from lmsdet.training.fitting import fit_batches, fit_dataset, is_dataset
from lmsdet.training.losses import detection_loss
from lmsdet.training.recipe import Recipe
from lmsdet.training.validation import THRESHOLD, validate


@keras.saving.register_keras_serializable("lmsdet")
class DetectionModel(keras.Model):
    """RGB from 0 to 255, (B, height, width, 3) -> `offsets` (B, A, 4) and `logits` (B, A, K) for A anchors."""

    def __init__(self, spec: ModelSpec) -> None:
        network = build_network(spec)
        super().__init__(inputs=network.image, outputs=network.outputs, name=spec.architecture)
        self.spec = network.spec
        self.backbone_sources = network.sources
        self.size_is_open = False  # whether training may choose it
        if spec.resizable:
            self.input_spec = keras.InputSpec(shape=(None, None, None, 3))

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
        digest = hashlib.sha256(self.spec.network_json().encode())
        for variable in self.named_weights.values():
            digest.update(variable.numpy().tobytes())
        return digest.hexdigest()[:16]

    def call(self, inputs: Tensor, training: bool | None = None, mask: Any = None) -> dict[str, Tensor]:
        images = keras.tree.flatten(inputs)[0]
        size = images.shape[2], images.shape[1]
        if None not in size and rounded_up(size, self.spec.size) != size:
            raise ModelError(
                f"The images are {size[0]}x{size[1]}, and the model takes {self.spec.size[0]}x{self.spec.size[1]}, "
                f"or that plus or minus multiples of {STEP}. Resize them, or use model.adapted(size={size})."
            )
        return forward(self, keras.ops.cast(images, self.compute_dtype), bool(training))

    def compile(self, optimizer: Any = "adam", *args: Any, **kwargs: Any) -> None:
        if args or kwargs.get("loss") or kwargs.get("loss_weights"):
            raise TrainingError("The loss is built in, so yours would do nothing. Give compile an optimiser alone.")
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
        return sum(self.losses, detection_loss(self.spec, y, y_pred, self._anchors_for(keras.tree.flatten(x)[0])))

    def _anchors_for(self, images: Tensor) -> Tensor:
        if images is None:
            return anchor_grid(self.spec.anchors)
        if None not in images.shape[1:3]:
            return anchor_grid(self.spec.levels_at((images.shape[2], images.shape[1])))
        _, height, width, _ = keras.ops.shape(images)
        return anchor_grid(resized_levels(self.spec.anchors, (width, height)), keras.ops)

    def detect(
        self, image: ImageLike, score: float | None = None, tile: bool | None = None, *,
        size: SizeLike | None = None, **filters: Unpack[Filters],
    ) -> Detections:  # fmt: skip
        """What `Detector` finds in an image: a path, a Pillow image or a uint8 RGB array. The options are its own."""
        return Pipeline(KerasEngine(self), size=size)(image, score, tile, **filters)

    def fit(self, x: Any = None, *args: Any, recipe: Recipe | None = None, **options: Any) -> keras.callbacks.History:
        """Keras's `fit`, which also takes a `Dataset` or its path, as `x` and as `validation_data`.

        Unless the model was compiled, `recipe` (or the default one) is followed over this call's epochs. On a
        `Dataset` the model ends with its averaged weights, as they were in the epoch that validated best.
        """
        if not is_dataset(x):
            return fit_batches(self, x, recipe, *args, **options)
        if args:
            raise TrainingError("A Dataset holds its labels. Give fit's other arguments by name: fit(data, epochs=20).")
        return fit_dataset(self, x, recipe, **options)

    def predict(self, x: Any, *args: Any, **options: Any) -> Any:
        """Keras's `predict`. A `Dataset` or its path gives `Detections` for each image, with `detect`'s options."""
        if not is_dataset(x):
            return super().predict(x, *args, **options)
        options.pop("verbose", None)
        pipeline = Pipeline(KerasEngine(self), size=options.pop("size", None))
        samples = list(as_dataset(x))
        results = pipeline.map(samples, *args, read=Sample.read, **options)
        return [replace(found, image=sample.path) for sample, found in zip(samples, results, strict=True)]

    def set_defaults(self, score: float | None = None, **watch: Any) -> None:
        """Store a confidence threshold, and settings of `lmsdet.watch`, in the model and every file made of it."""
        from lmsdet.monitoring.config import checked
        from lmsdet.monitoring.settings import STORED_SETTINGS, Looking

        checked(Looking, watch)
        if unfit := watch.keys() - STORED_SETTINGS:
            raise ModelError(f"{', '.join(sorted(unfit))} can't be stored. Choose among: {', '.join(STORED_SETTINGS)}.")
        if score is not None and not 0 < score <= 1:
            raise ModelError(f"score is {score}. Give a confidence above 0, up to 1.")
        metadata = self.spec.metadata
        metadata = replace(metadata, score=score or metadata.score, watch={**metadata.watch, **watch})
        self.spec = replace(self.spec, metadata=metadata)

    def use_tiles(self, dataset: DatasetLike) -> None:
        """From now on learn, validate and detect on tiles, of a size that suits this dataset's frames."""
        frames = [sample.size for sample in as_dataset(dataset, "train")]
        self.spec = replace(self.spec, tile=typical_tile(frames, self.spec.size))
        self.size_is_open = False

    def evaluate(self, x: Any = None, *args: Any, **options: Any) -> Any:
        """Keras's `evaluate`. A `Dataset` gives `loss`, `map` and `map50_95`; `lmsdet.evaluate` tells more."""
        if not is_dataset(x):
            return super().evaluate(x, *args, **options)
        if args or options.keys() - {"verbose", "return_dict"}:
            raise TrainingError("With a Dataset, evaluate takes no other argument. lmsdet.evaluate has the options.")
        logs = validate(self, as_dataset(x, "test", "val"))
        return {name.removeprefix("val_"): value for name, value in logs.items() if name != THRESHOLD}

    def adapted(
        self, classes: Sequence[str] | None = None, size: SizeLike | None = None, *, objective: str | None = None,
        greyscale: bool | None = None, keep_shape: bool | None = None,
    ) -> DetectionModel:  # fmt: skip
        """A copy with these changes to its spec, which keeps every weight that still applies."""
        changes: dict[str, Any] = {"objective": objective, "greyscale": greyscale, "keep_shape": keep_shape}
        changes["classes"] = None if classes is None else as_classes(classes)
        changes["size"] = None if size is None else as_size(size)
        spec = replace(self.spec, **{key: value for key, value in changes.items() if value is not None})
        if spec.objective != self.spec.objective or not set(spec.classes) <= set(self.spec.classes):
            spec = replace(spec, metadata=Metadata())  # its threshold was measured on what it knew
        elif spec.classes != self.spec.classes:
            spec = replace(spec, metadata=Metadata(spec.metadata.score))  # the rest may speak of other classes
        copy = DetectionModel(spec)
        copy.size_is_open = self.size_is_open and size is None
        for layer in copy.layers:
            if layer.name.endswith("_logits"):
                carry_classes(self.get_layer(layer.name), self.spec, layer, spec)
            elif layer.weights:
                layer.set_weights(self.get_layer(layer.name).get_weights())
        return copy

    def extended(self, classes: Sequence[str]) -> DetectionModel:
        """A copy with a further branch that is to learn `classes`. All else is frozen, so it forgets no other class."""
        classes, own = as_classes(classes), self.spec.classes
        renamed = {own[place]: name for name, place in match_names(classes, own).items()}
        kept = tuple(renamed.get(name, name) for name in own)
        joined = tuple(dict.fromkeys(kept + classes))
        prefix = branch_prefix(self.spec.branches)
        widths = {**self.spec.widths, **{prefix + name: width for name, width in self.spec.widths.items()}}
        spec = replace(self.spec, classes=joined, branches=self.spec.branches + 1, metadata=Metadata())
        copy = DetectionModel(replace(spec, widths=widths, first_widths=widths | dict(spec.first_widths)))
        for layer in (layer for layer in copy.layers if layer.weights):
            name = layer.name.removeprefix(prefix)
            layer.trainable = added = name != layer.name
            if name.endswith("_logits"):
                carry_classes(self.get_layer(name), self.spec, layer, copy.spec)
                silence_classes(layer, copy.spec, [each for each in joined if (each in classes) != added])
            else:
                layer.set_weights(self.get_layer(name).get_weights())
        return copy

    def save(self, filepath: StrPath, overwrite: bool = True, **options: Any) -> None:
        """Write a `.keras` file, whole or not at all."""
        if Path(filepath).suffix != ".keras":
            raise ModelError(f"{filepath} must end in .keras. For other formats, use lmsdet.export.")
        if not overwrite and Path(filepath).exists():
            raise ModelError(f"{filepath} exists. Choose another name, or pass overwrite=True.")
        with replacing(filepath, any_file) as scratch:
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
