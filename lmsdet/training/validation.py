"""Scoring a model during its training."""

from functools import lru_cache
from itertools import batched
from typing import Any

import keras
import numpy as np

from lmsdet.core.boxes import Tensor
from lmsdet.core.errors import DatasetError
from lmsdet.core.images import to_input
from lmsdet.core.spec import ModelSpec
from lmsdet.core.threads import ahead
from lmsdet.data.augment import View, boxes_and_regions
from lmsdet.data.damaged import unless_damaged
from lmsdet.data.dataset import Dataset, Sample
from lmsdet.evaluation.coco import score_coco
from lmsdet.evaluation.ranking import mean
from lmsdet.evaluation.trial import Trial
from lmsdet.evaluation.voc import score_voc
from lmsdet.runtime.decoder import SCORING_FLOOR, Decoder, Raw
from lmsdet.runtime.engines import KerasEngine
from lmsdet.runtime.pipeline import Pipeline
from lmsdet.training.batches import most_rows, samples_for, stack
from lmsdet.training.losses import detection_loss

Logs = dict[str, Any]
MONITOR = "val_map50_95"  # chooses the best epoch; AP at an IoU of 0.5 alone hardly sees a loose box
VALIDATION_BATCH = 8


def best_epoch(history: list[Logs]) -> Logs:
    """The logs of the best epoch; of equals, the last."""
    return max(reversed(history), key=lambda logs: logs.get(MONITOR, -1))


def whole_view(sample: Sample, spec: ModelSpec) -> View:
    """A sample as detection sees it."""
    pixels = to_input(sample.read(spec.size).pixels, spec.size, spec.greyscale)
    boxes, labels = boxes_and_regions(sample)
    return View(pixels, boxes * np.tile(np.divide(spec.size, sample.size), 2), labels)


def check_validation(spec: ModelSpec, dataset: Dataset) -> None:
    """An unusable set should fail now, not after the first epoch."""
    if all(sample.difficult.all() for sample in samples_for(spec, dataset)):
        raise DatasetError("The validation pictures hold no object to score. Give some that have boxes.")


class _Loss(keras.Model):
    """As a model, the loss is compiled on either back end. Op by op it costs more than the network."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(name="loss", dtype="float32")
        self.spec = spec

    def call(self, inputs: tuple[Tensor, dict[str, Tensor]]) -> Tensor:
        return detection_loss(self.spec, *inputs)[None]


@lru_cache(maxsize=2)
def _compiled_loss(spec_json: str) -> _Loss:
    return _Loss(ModelSpec.from_json(spec_json))


def validate(model: keras.Model, dataset: Dataset) -> Logs:
    """`val_loss`, `val_map` by VOC2007's rules and `val_map50_95` by COCO's, both from 0 to 1, in one pass."""
    spec, samples = model.spec, samples_for(model.spec, dataset)
    views = ahead(lambda sample: unless_damaged(whole_view, sample, spec), samples, 1)
    readable = ((sample, view) for sample, view in zip(samples, views, strict=True) if view)
    engine, decode, seen, found, loss = KerasEngine(model), Decoder(spec), [], [], 0.0
    rows, batch_loss = most_rows(samples), _compiled_loss(spec.to_json())
    for group in batched(readable, VALIDATION_BATCH, strict=False):
        pixels, targets = stack([view for _, view in group], rows)
        outputs = engine.run_batch(pixels)
        loss += float(batch_loss.predict_on_batch((targets, outputs))[0]) * len(group)
        for (sample, _), offsets, logits in zip(group, outputs["offsets"], outputs["logits"], strict=True):
            seen.append(sample)
            found.append(decode((Raw(offsets), Raw(logits)), sample.size, SCORING_FLOOR))
    if spec.tile:  # the loss stays that of the whole frames
        found = list(Pipeline(engine).map(seen, SCORING_FLOOR, read=Sample.read))
    trial = Trial(Dataset(spec.classes, {"val": seen}), found)
    val_map, strict_map = (float(np.nan_to_num(mean(score(trial).ap))) for score in (score_voc, score_coco))
    return {"val_loss": loss / len(seen), "val_map": val_map, MONITOR: strict_map}
