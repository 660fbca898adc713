"""The two objectives. Targets are (B, M, 5): x1, y1, x2, y2 in input pixels and a label, padded with `PADDING`.

A label below that marks an ignored region: `IGNORED` for all classes, or `ignoring(label)` for one.
"""

import keras
from keras import ops

from lmsdet.core import boxes as bx
from lmsdet.core.anchors import anchor_grid
from lmsdet.core.boxes import Tensor
from lmsdet.core.errors import TrainingError
from lmsdet.core.spec import ModelSpec
from lmsdet.training.encoder import ignored_classes, match_by_alignment, match_by_overlap

PADDING = -1
TARGET_FORMAT = (
    "Give each image's targets as rows of x1, y1, x2, y2 in its pixels and the class's number, counted from 0. "
    f"In a batch of shape (images, rows, 5), fill the spare rows with {PADDING}."
)
NEGATIVES_PER_POSITIVE = 3
GIOU_WEIGHT = 5.0
MIN_SIDE_IN_STEPS = 1.25  # a box this many of the finest cells wide holds a cell's centre wherever it lies


def detection_loss(spec: ModelSpec, targets: Tensor, outputs: dict[str, Tensor], anchors: Tensor = None) -> Tensor:
    """The scalar loss of a batch under `spec.objective`. `anchors` are those of its size, where not the spec's."""
    if tuple(getattr(targets, "shape", ()))[2:] != (5,):
        raise TrainingError(TARGET_FORMAT)
    targets = ops.cast(targets, "float32")
    if keras.backend.backend() == "tensorflow":  # its shapes may vary, so skip the rows that are all padding
        in_use = ops.any(ops.not_equal(targets[..., 4], PADDING), axis=0)
        used = ops.max(ops.where(in_use, ops.arange(ops.shape(targets)[1], dtype="int32") + 1, 0))
        targets = targets[:, : ops.maximum(used, 1)]
    boxes, labels = targets[..., :4], ops.cast(targets[..., 4], "int32")
    offsets, logits = ops.cast(outputs["offsets"], "float32"), ops.cast(outputs["logits"], "float32")
    anchors = ops.convert_to_tensor(anchor_grid(spec.anchors) if anchors is None else anchors)
    if spec.objective == "multibox":
        return _multibox(boxes, labels, anchors, offsets, logits)
    return _aligned(boxes, labels, anchors, offsets, logits, spec)


def _multibox(boxes: Tensor, labels: Tensor, anchors: Tensor, offsets: Tensor, logits: Tensor) -> Tensor:
    """SSD's loss: softmax on the positives and each image's hardest negatives, smooth L1 on the offsets."""
    matches = match_by_overlap(boxes, labels, anchors)
    positive = matches.targets
    truth = ops.one_hot(ops.where(positive > 0, matches.labels + 1, 0), logits.shape[-1]) > 0
    # In an ignored region, its classes are as right an answer as background.
    ignored = ops.pad(ignored_classes(boxes, labels, anchors, logits.shape[-1] - 1), ((0, 0), (0, 0), (1, 0)))
    negative = ops.equal(positive, 0)
    right = ops.logical_or(truth, ops.logical_and(ignored, negative[..., None]))
    confidence = ops.logsumexp(logits, axis=-1) - ops.logsumexp(ops.where(right, logits, -1e9), axis=-1)

    hardness = ops.stop_gradient(ops.where(negative, confidence, -1.0))
    rank = ops.cast(ops.argsort(ops.argsort(-hardness, axis=1), axis=1), "float32")
    # An image with no box counts as having one, so that it still teaches background.
    quota = NEGATIVES_PER_POSITIVE * ops.maximum(ops.sum(positive, axis=1, keepdims=True), 1)
    hard = ops.cast(ops.logical_and(negative, rank < quota), "float32")

    error = ops.abs(offsets - bx.encode(matches.boxes, anchors, ops))
    location = ops.sum(ops.where(error < 1, error * error / 2, error - 0.5), axis=-1)
    return ops.sum(confidence * (positive + hard) + location * positive) / ops.maximum(ops.sum(positive), 1)


def _aligned(
    boxes: Tensor, labels: Tensor, anchors: Tensor, offsets: Tensor, logits: Tensor, spec: ModelSpec
) -> Tensor:
    """Quality focal loss on every anchor, and GIoU loss weighted by the class target."""
    predicted, scores = bx.decode(offsets, anchors, ops), ops.sigmoid(logits)
    min_side = MIN_SIDE_IN_STEPS * min(max(level.step) for level in spec.anchors)
    matches = match_by_alignment(
        boxes, labels, anchors, ops.stop_gradient(predicted), ops.stop_gradient(scores), min_side
    )
    weight = matches.targets
    truth = ops.one_hot(ops.maximum(matches.labels, 0), logits.shape[-1]) * weight[..., None]
    focal = (ops.softplus(logits) - truth * logits) * ops.square(truth - scores)
    ignored = ignored_classes(boxes, labels, anchors, logits.shape[-1], min_side)
    focal = ops.sum(ops.where(ops.logical_and(ignored, ops.equal(truth, 0)), 0.0, focal), axis=-1)
    location = GIOU_WEIGHT * weight * (1 - bx.giou(predicted, matches.boxes, ops))
    return ops.sum(focal + location) / ops.maximum(ops.sum(weight), 1)
