"""Scoring a model during its training."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import batched, groupby
from typing import Any

import keras
import numpy as np

from lmsdet.core.anchors import anchor_grid
from lmsdet.core.boxes import Tensor
from lmsdet.core.errors import DatasetError
from lmsdet.core.spec import Metadata, ModelSpec
from lmsdet.core.threads import ahead
from lmsdet.data.augment import View, boxes_and_regions
from lmsdet.data.damaged import unless_damaged
from lmsdet.data.dataset import Dataset, Sample
from lmsdet.evaluation.protocols.coco import score_coco
from lmsdet.evaluation.protocols.evaluation import Evaluation, scoring_limit
from lmsdet.evaluation.protocols.matches import Matcher, best_threshold
from lmsdet.evaluation.protocols.ranking import mean
from lmsdet.evaluation.protocols.voc import match, score_voc
from lmsdet.networks.forward import ON_TENSORFLOW
from lmsdet.runtime.decoder import DEFAULT_SCORE, SCORING_FLOOR, Decoder, Raw
from lmsdet.runtime.engines import KerasEngine
from lmsdet.runtime.fitting import Fitter, Fitting
from lmsdet.runtime.pipeline import Pipeline
from lmsdet.training.batches import most_rows, samples_for, stack
from lmsdet.training.losses import detection_loss

if ON_TENSORFLOW:
    from lmsdet.networks import tensorflow_kernels

Logs = dict[str, Any]
MONITOR = "val_map50_95"  # chooses the best epoch; AP at an IoU of 0.5 alone hardly sees a loose box
THRESHOLD = "val_threshold"
VALIDATION_BATCH = 8


def best_epoch(history: list[Logs]) -> Logs:
    """The logs of the best epoch; of equals, the last."""
    return max(reversed(history), key=lambda logs: logs.get(MONITOR, -1))


def whole_view(sample: Sample, spec: ModelSpec) -> View:
    """A sample as detection sees it."""
    fitting = Fitter(spec, spec.resizable)(sample.size)
    pixels = fitting.apply(sample.read(fitting.image).pixels, spec.greyscale)
    boxes, labels = boxes_and_regions(sample)
    return View(pixels, boxes * np.tile(np.divide(fitting.image, sample.size), 2), labels)


def check_validation(spec: ModelSpec, dataset: Dataset) -> None:
    """An unusable dataset should fail now, not after the first epoch."""
    if all(sample.difficult.all() for sample in samples_for(spec, dataset)):
        raise DatasetError("The validation images hold no object to score. Give some that have boxes.")


class _Loss(keras.Model):
    """As a model, the loss is compiled on either back end. Op by op it costs more than the network."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(name="loss", dtype="float32")
        self.spec = spec
        if ON_TENSORFLOW:
            self.predict_function = tensorflow_kernels.loss_function(self, spec.background + len(spec.classes))

    def call(self, inputs: tuple[Tensor, dict[str, Tensor], Tensor]) -> Tensor:
        return detection_loss(self.spec, *inputs)[None]


@lru_cache(maxsize=2)
def _compiled_loss(spec_json: str) -> _Loss:
    return _Loss(ModelSpec.from_json(spec_json))


def validate(model: keras.Model, dataset: Dataset) -> Logs:
    """In one pass: `val_loss`, `val_map` by VOC2007's rules, `val_map50_95` by COCO's, and the best threshold."""
    spec, samples = model.spec, samples_for(model.spec, dataset)
    engine, decode = KerasEngine(model), Decoder(spec)
    pipeline, limit = Pipeline(engine), scoring_limit(samples)
    query = pipeline.query(SCORING_FLOOR, limit=limit)
    rows, batch_loss = most_rows(samples), _compiled_loss(replace(spec, metadata=Metadata()).to_json())
    seen, found, loss = [], [], 0.0
    for fitting, group in _batches(samples, pipeline):
        pixels, targets = stack([view for _, view in group], rows)
        outputs = engine.run_batch(pixels)
        anchors = anchor_grid(spec.levels_at(fitting.input))
        loss += float(batch_loss.predict_on_batch((targets, outputs, anchors))[0]) * len(group)
        for (sample, _), offsets, logits in zip(group, outputs["offsets"], outputs["logits"], strict=True):
            seen.append(sample)
            found.append(decode((Raw(offsets), Raw(logits)), fitting, sample.size, query))
    if spec.tile:  # the loss stays that of the whole frames
        found = list(pipeline.map(seen, SCORING_FLOOR, read=Sample.read, limit=limit))
    evaluation = Evaluation(Dataset(spec.classes, {"val": seen}), found)
    val_map, strict_map = (float(np.nan_to_num(mean(score(evaluation).ap))) for score in (score_voc, score_coco))
    threshold = best_threshold(Matcher(evaluation, match(evaluation)).sweep()) or DEFAULT_SCORE
    return {"val_loss": loss / len(seen), "val_map": val_map, MONITOR: strict_map, THRESHOLD: threshold}


def _batches(samples: list[Sample], pipeline: Pipeline) -> Iterator[tuple[Fitting, Sequence[tuple[Sample, View]]]]:
    """The readable samples with their views, in groups of one input size."""

    def fitting_of(sample: Sample) -> Fitting:
        return pipeline.fitter(sample.size)

    samples = sorted(samples, key=fitting_of)
    views = ahead(lambda sample: unless_damaged(whole_view, sample, pipeline.spec), samples, 1)
    readable = ((sample, view) for sample, view in zip(samples, views, strict=True) if view)
    for fitting, alike in groupby(readable, lambda pair: fitting_of(pair[0])):
        for group in batched(alike, VALIDATION_BATCH, strict=False):
            yield fitting, group
