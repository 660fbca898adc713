"""`Recipe`: how a model is trained, and the optimiser that follows it."""

import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import batched
from typing import Any

import keras
from keras import layers, ops

from lmsdet.core.boxes import Tensor
from lmsdet.core.errors import TrainingError
from lmsdet.data.augment import Augmentation
from lmsdet.data.dataset import Dataset
from lmsdet.networks.architectures import find_architecture
from lmsdet.networks.forward import ON_TENSORFLOW
from lmsdet.training.sizes import squeeze

if ON_TENSORFLOW:
    from lmsdet.networks import tensorflow_kernels

FREEZE = ("nothing", "first", "backbone")
GRADIENT_NORM = 10.0
BATCH_SIZE = 16
SMALL_SET = 1000  # images
SMALL_SET_BOOST, PRUNED_BOOST = 6, 8  # of the backbone's rate
WARM_UP_STEPS = 200
WARM_UP_SHARE = 0.1  # the most of a short run that warming up may take
DECAY_SHARE = 0.25
MOST_SQUEEZE = 1.5  # where a fixed input squeezes a dataset's images by more, training must show them squeezed too


@dataclass(frozen=True)
class Recipe:
    """AdamW with a warm-up, a steady rate and a last decay.

    What is None is chosen to suit the model and the dataset.
    """

    learning_rate: float | None = None  # of the neck and heads
    backbone_rate: float | None = None  # too high a rate washes out what it knows
    weight_decay: float = 0.05
    batch_size: int | None = None
    freeze: str | None = None  # the backbone's "first" layers, the whole "backbone", or "nothing"
    backbone_statistics: bool | None = None  # whether its batch norms learn; fixed ones fold away, which is faster
    balance: bool = False  # show images of rare classes more often
    augmentation: Augmentation = field(default_factory=Augmentation)
    seed: int = 0
    multi_scale: bool | None = None  # batches of several sizes and aspect ratios

    def __post_init__(self) -> None:
        if self.freeze not in (*FREEZE, None):
            raise TrainingError(f"freeze is {self.freeze!r}. Choose one of: {', '.join(FREEZE)}.")
        numbers = (self.batch_size, self.learning_rate, self.backbone_rate, self.weight_decay, self.seed)
        if 0 in (self.batch_size, self.learning_rate) or not all((n or 0) >= 0 for n in numbers):
            raise TrainingError("batch_size and learning_rate must be above 0, and no other setting below 0.")


def settle(recipe: Recipe | None, choices: Mapping[str, Any]) -> Recipe:
    """Fill what `recipe` leaves open from `choices`."""
    recipe = recipe or Recipe()
    if recipe.augmentation.keep_shape is None:
        keep_shape = choices["augmentation"]["keep_shape"]
        recipe = replace(recipe, augmentation=replace(recipe.augmentation, keep_shape=keep_shape))
    if recipe.multi_scale is None and not recipe.augmentation.keep_shape:
        recipe = replace(recipe, multi_scale=False)
    return replace(recipe, **{key: choices[key] for key, value in vars(recipe).items() if value is None})


def default_choices(model: keras.Model, dataset: Dataset, devices: int = 1) -> dict[str, Any]:
    """A sound backbone is changed gently. A pruned one has more to relearn, and a random one has nothing to keep.

    A small dataset gives few steps, so it gets smaller batches and a backbone that moves further in each.
    """
    table, small = find_architecture(model.spec.architecture), len(dataset) < SMALL_SET
    if not model.backbone_is_trained:
        rate, freeze = table.rate, "nothing"
    elif model.spec.pruning_round:
        rate, freeze = PRUNED_BOOST * table.backbone.rate, "nothing"
    else:
        rate, freeze = (SMALL_SET_BOOST if small else 1) * table.backbone.rate, "first"
    sizes = [sample.size for sample in dataset]
    keep_shape = model.spec.resizable or not sizes or squeeze(sizes, model.spec.size) <= MOST_SQUEEZE
    return {
        "augmentation": {"keep_shape": keep_shape},
        "multi_scale": table.multi_scale,
        "batch_size": math.ceil((BATCH_SIZE / 2 if small else BATCH_SIZE) / devices) * devices,
        "learning_rate": table.rate,
        "backbone_rate": rate,
        "freeze": freeze,
        "backbone_statistics": small or freeze == "nothing",
    }


def schedule(step: int, progress: float) -> float:
    """The share of the full learning rate for step `step`, which starts at `progress` (0 to 1) of the run.

    The rate holds until near the end, so a run that is made longer has lost little to its earlier length.
    """
    warm = max((step + 1) / WARM_UP_STEPS, progress / WARM_UP_SHARE)
    return max(min(warm, 1, (1 - progress) / DECAY_SHARE), 0)


@keras.saving.register_keras_serializable("lmsdet")
class RecipeAdam(keras.optimizers.Adam):
    """AdamW that decays kernels only, and runs the layers named in `backbone` at a share of the rate.

    `schedule` is a factor of its own, which leaves `learning_rate` to stock callbacks. Checkpoints call it `pace`.
    """

    def __init__(self, backbone: Collection[str], backbone_share: float, kernel_decay: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.backbone, self.backbone_share, self.kernel_decay = frozenset(backbone), backbone_share, kernel_decay

    def build(self, var_list: list[keras.Variable]) -> None:
        if not self.built:
            self.schedule = self.add_variable((), "ones", "float32", name="pace", aggregation="only_first_replica")
            # TensorFlow hands `update_step` a variable's value, and JAX the variable itself.
            self.known = {id(v.value if ON_TENSORFLOW else v): (v.path.split("/")[-2], v.name) for v in var_list}
            super().build(var_list)
            # Adam makes its two moments of each variable last, and in the variables' order.
            pairs = batched(self.variables[-2 * len(var_list) :], 2, strict=True)
            self.moments = dict(zip(self.known, pairs, strict=True))

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        layer, name = self.known[id(variable)]
        rate = ops.cast(learning_rate, "float32") * self.schedule
        if layer in self.backbone:
            rate *= self.backbone_share
        if name == "kernel":
            self.assign_sub(variable, variable * (rate * self.kernel_decay))
        if ON_TENSORFLOW:
            tensorflow_kernels.adam_step(self, variable, self.moments[id(variable)], gradient, rate)
        else:
            super().update_step(gradient, variable, rate)

    def get_config(self) -> dict[str, Any]:
        own = {"backbone_share": self.backbone_share, "kernel_decay": self.kernel_decay}
        return {**super().get_config(), "backbone": sorted(self.backbone), **own}


@contextmanager
def following(model: keras.Model, recipe: Recipe) -> Iterator[None]:
    """Freeze and compile `model` by `recipe`. Afterwards it is as before, so that it saves without an optimiser."""
    backbone = {name + part for name in model.backbone_sources for part in ("", "_norm")}
    table = find_architecture(model.spec.architecture)
    rate = recipe.learning_rate or table.rate
    backbone_rate = table.backbone.rate if recipe.backbone_rate is None else recipe.backbone_rate
    frozen = [
        layer for layer in model.layers
        if layer.name in backbone and layer.trainable and (
            recipe.freeze == "backbone"
            or (recipe.freeze == "first" and layer.name.startswith(table.backbone.generic))
            or (isinstance(layer, layers.BatchNormalization) and not recipe.backbone_statistics)
        )
    ]  # fmt: skip
    for layer in frozen:
        layer.trainable = False
    optimizer = RecipeAdam(
        backbone, backbone_rate / rate, recipe.weight_decay,
        learning_rate=rate, global_clipnorm=GRADIENT_NORM,
    )  # fmt: skip
    model.compile(optimizer)
    optimizer.build(model.trainable_variables)
    if ON_TENSORFLOW and recipe.multi_scale:
        model.train_function = tensorflow_kernels.train_function(model)
    try:
        yield
    finally:
        for layer in frozen:
            layer.trainable = True
        model.compile(None)
