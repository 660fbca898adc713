"""lmsdet's model, loss, optimiser and schedule in one compiled JAX step, fed from images that stay on the GPU.

A small model learns faster there than processor cores can decode and augment for it. Keras's `fit` can't be fed so.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gpu_batches import MOST_TARGETS, Sampler, render
from image_store import Store

from lmsdet.core.anchors import anchor_grid
from lmsdet.model import DetectionModel
from lmsdet.training import encoder
from lmsdet.training.averaging import POWER, Weights
from lmsdet.training.batches import MOSAIC_UNTIL, balancing_weights
from lmsdet.training.losses import detection_loss
from lmsdet.training.recipe import BATCH_SIZE, Recipe, following, schedule

Size = tuple[int, int]
Arrays = list[Any]
REPORT_EVERY = 250  # steps
encoder.ROWS_AT_ONCE = 512  # a GPU waits for the processor at each turn of a loop


@dataclass(frozen=True)
class Run:
    """`shares` says how often each dataset is drawn from."""

    recipe: Recipe
    sizes: Sequence[Size]
    shares: Mapping[str, float]


class State(NamedTuple):
    trainable: Arrays
    statistics: Arrays
    optimizer: Arrays
    average: Arrays  # of the first two


class GpuTrainer:
    def __init__(self, model: DetectionModel, run: Run) -> None:
        self.model, self.run, self.steps = model, run, 0
        self.batch_size = run.recipe.batch_size or BATCH_SIZE
        with following(model, run.recipe):
            self.optimizer = model.optimizer
        self.load({key: variable.numpy() for key, variable in model.named_weights.items()})

    def load(self, weights: Weights) -> None:
        """Start anew from these weights."""
        trainable = [weights[key] for key in self._keys(self.model.trainable_variables)]
        statistics = [weights[key] for key in self._keys(self.model.non_trainable_variables)]
        moments = [variable.numpy() for variable in self.optimizer.variables]
        self.state, self.steps = State(trainable, statistics, moments, trainable + statistics), 0

    def average(self) -> Weights:
        keys = self._keys(self.model.trainable_variables + self.model.non_trainable_variables)
        return dict(zip(keys, jax.device_get(self.state.average), strict=True))

    def compile(self) -> None:
        """Each size's step, side by side."""
        batch, step = self.batch_size, jax.jit(self._step, donate_argnums=0)
        targets = jax.ShapeDtypeStruct((batch, MOST_TARGETS, 5), jnp.float32)
        with ThreadPoolExecutor() as pool:
            jobs = {}
            for width, height in dict.fromkeys(self.run.sizes):
                images = jax.ShapeDtypeStruct((batch, height, width, 3), jnp.uint8)
                lowered = step.lower(self.state, images, targets, self.settings(0))
                jobs[width, height] = pool.submit(lowered.compile)
        self.compiled = {size: job.result() for size, job in jobs.items()}

    def settings(self, progress: float) -> dict[str, np.float32]:
        """What changes from step to step."""
        share = 1 - (self.steps / (self.steps + 1)) ** POWER
        return {"schedule": np.float32(schedule(self.steps, progress)), "share": np.float32(share)}

    def train(self, store: Store, pixels: jax.Array, progress_of: Callable[[], float]) -> Iterator[float]:
        """Until `progress_of` gives 1. Now and then it yields the mean loss since it last did."""
        recipe, losses = self.run.recipe, []
        sampler = Sampler(store, self.model.spec.classes, recipe.seed)
        chances = self._chances(sampler, self.run.shares)
        self.state = jax.device_put(self.state)
        while (progress := progress_of()) < 1:
            size = self.run.sizes[self.steps % len(self.run.sizes)]
            augmentation = recipe.augmentation if progress < MOSAIC_UNTIL else replace(recipe.augmentation, mosaic=0)
            windows, targets = sampler.draw(chances, self.batch_size, size, augmentation)
            images = render(pixels, windows, size)
            self.state, loss = self.compiled[size](self.state, images, targets, self.settings(progress))
            self.steps += 1
            losses.append(loss)
            if len(losses) == REPORT_EVERY:
                yield float(np.mean(jax.device_get(losses)))
                losses.clear()

    def _chances(self, sampler: Sampler, shares: Mapping[str, float]) -> np.ndarray:
        """Cumulative, over the store's images. `balance` works within each dataset."""
        store, classes = sampler.store, len(self.model.spec.classes)
        labels = [each[each >= 0] for each in np.split(sampler.labels, store.first_targets[1:])]
        weights = np.zeros(len(labels))
        for name, share in shares.items():
            places = np.flatnonzero(store.datasets == name)
            within = np.ones(len(places))
            if self.run.recipe.balance:
                within = balancing_weights([labels[place] for place in places], classes)
            weights[places] = share * within / within.sum()
        return np.cumsum(weights)

    def _keys(self, variables: Sequence[Any]) -> list[str]:
        keys = {id(variable): key for key, variable in self.model.named_weights.items()}
        return [keys[id(variable)] for variable in variables]

    def _step(
        self, state: State, images: jax.Array, targets: jax.Array, settings: Mapping[str, jax.Array]
    ) -> tuple[State, jax.Array]:
        def loss_of(trainable: Arrays) -> tuple[jax.Array, Arrays]:
            outputs, statistics = self.model.stateless_call(trainable, state.statistics, images, training=True)
            return detection_loss(self.model.spec, targets, outputs, anchors), statistics

        anchors = anchor_grid(self.model.spec.levels_at((images.shape[2], images.shape[1])))
        (loss, statistics), gradients = jax.value_and_grad(loss_of, has_aux=True)(state.trainable)
        pairs = zip(self.optimizer.variables, state.optimizer, strict=True)
        moments = [settings["schedule"] if variable is self.optimizer.schedule else value for variable, value in pairs]
        trainable, moments = self.optimizer.stateless_apply(moments, gradients, state.trainable)
        pairs = zip(state.average, trainable + statistics, strict=True)
        average = [mean + settings["share"] * (latest - mean) for mean, latest in pairs]
        return State(trainable, statistics, moments, average), loss
