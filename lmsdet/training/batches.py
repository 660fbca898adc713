"""From a `Dataset` to batches. Images are decoded as needed, so memory does not grow with the dataset."""

import itertools
import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace

import numpy as np

from lmsdet.core.errors import DatasetError, TrainingError
from lmsdet.core.spec import ModelSpec
from lmsdet.core.threads import ahead, core_count
from lmsdet.data.augment import Augmenter, View, placeholder_view
from lmsdet.data.damaged import unless_damaged
from lmsdet.data.dataset import Dataset, Sample
from lmsdet.training.distributed import Cluster
from lmsdet.training.losses import PADDING
from lmsdet.training.recipe import BATCH_SIZE, Recipe
from lmsdet.training.sizes import batch_sizes

Batch = tuple[np.ndarray, np.ndarray]  # uint8 images (B, height, width, 3) and targets (B, M, 5)

MOSAIC_UNTIL = 0.85  # the end of a run sees images as they really are
MOST_LOADERS = 16  # each keeps two batches ready
COMMON_SHARE = 0.25  # a class in this share of the images needs no help


def samples_for(spec: ModelSpec, dataset: Dataset) -> list[Sample]:
    """The dataset's samples, with labels that index the model's classes."""
    if not len(dataset):
        raise DatasetError("This dataset has no images. Check its folder and its split.")
    unknown = [name for name in dataset.classes if name not in spec.classes]
    if unknown:
        raise DatasetError(
            f"The model has no class {', '.join(map(repr, unknown))}. "
            "Give it the dataset's classes: lmsdet.zoo.load(name, classes=data.classes)."
        )
    return list(dataset.with_classes(spec.classes))


def most_rows(samples: Sequence[Sample]) -> int:
    """How many rows of targets the most crowded of them needs, and 1 at least."""
    return max(1, *(len(sample.boxes) + len(sample.regions) + len(sample.unknown) for sample in samples))


def balancing_weights(labels_by_image: Sequence[np.ndarray], classes: int) -> np.ndarray:
    """How often to show each image, 1 or more: by the square root of how rare its rarest class is."""
    present = [np.unique(labels) for labels in labels_by_image]
    shares = np.bincount(np.concatenate(present), minlength=classes) / len(present)
    return np.array([np.sqrt(COMMON_SHARE / shares[labels]).max(initial=1) for labels in present])


def stack(views: Sequence[View], rows: int) -> Batch:
    targets = np.zeros((len(views), rows, 5), np.float32)
    targets[..., 4] = PADDING
    for target, view in zip(targets, views, strict=True):
        target[: len(view.labels)] = np.column_stack([view.boxes, view.labels])
    return np.stack([view.pixels for view in views]), targets


class Batches:
    """Augmented batches. Each depends on the seed and its step alone, so a resumed run sees the same ones.

    Each process of a `cluster` makes its own rows of the batch that a single process would have made.
    """

    def __init__(self, spec: ModelSpec, dataset: Dataset, recipe: Recipe, cluster: Cluster | None = None) -> None:
        self.spec, self.recipe, self.samples = spec, recipe, samples_for(spec, dataset)
        self.size, self.cluster = recipe.batch_size or BATCH_SIZE, cluster or Cluster()
        if self.size % self.cluster.devices:
            raise TrainingError(
                f"The batch size is {self.size}. Give a multiple of the {self.cluster.devices} devices."
            )
        self.per_epoch = math.ceil(len(self.samples) / self.size)
        self.rows = most_rows(self.samples) * (4 if recipe.augmentation.mosaic else 1)
        self.sizes = batch_sizes(spec.size) if recipe.multi_scale else [spec.size]
        labels = [sample.labels for sample in self.samples]
        weights = balancing_weights(labels, len(spec.classes)) if recipe.balance else np.ones(len(labels))
        self._ends = np.cumsum(weights / weights.mean())[:-1]
        self._order = (-1, np.empty(0, int))

    def make(self, step: int, progress: float = 0.0) -> Batch:
        recipe, (epoch, place) = self.recipe, divmod(step, self.per_epoch)
        cached, order = self._order
        if cached != epoch:
            rng = np.random.default_rng([recipe.seed, 0, epoch])
            # Even steps along the weights: each image comes up as often as its weight says, give or take one.
            order = rng.permutation(np.searchsorted(self._ends, np.arange(len(self.samples)) + rng.random(), "right"))
            self._order = epoch, order
        # The last batch of an epoch is filled from its start, so that every batch has one shape.
        chosen = order.take(np.arange(self.size) + place * self.size, mode="wrap")
        settings = recipe.augmentation if progress < MOSAIC_UNTIL else replace(recipe.augmentation, mosaic=0)
        size = self.sizes[np.random.default_rng([recipe.seed, 2, step]).integers(len(self.sizes))]
        views = []
        for row in np.split(np.arange(self.size), self.cluster.processes)[self.cluster.rank].tolist():
            augment = Augmenter(settings, self.spec, np.random.default_rng([recipe.seed, 1, step, row]), size)
            views.append(unless_damaged(augment, self.samples[chosen[row]], self.samples))
        return stack([view or placeholder_view(size) for view in views], self.rows)

    def stream(self, first_step: int, progress_at: Callable[[int], float]) -> Generator[Batch]:
        """Endless batches from `first_step` on, made ahead on half of the cores, or all where a GPU does the rest."""
        loaders = min(max(core_count() // (1 if self.cluster.accelerated else 2), 1), MOST_LOADERS)
        return ahead(lambda step: self.make(step, progress_at(step)), itertools.count(first_step), loaders)
