"""The anchor encoder: which box each anchor should predict. It runs inside the loss, in `keras.ops`.

Shapes: B pictures, M boxes (padded with a negative label), A anchors, C classes.
"""

from typing import NamedTuple

from keras import ops

from lmsdet.core import boxes as bx
from lmsdet.core.boxes import Tensor

MATCH_IOU = 0.5
# Fewer positives, or a higher power of IoU in the fit, give an object to the shallow map that outlines it best and not
# to the deep one that can name it. That costs mAP at an IoU of 0.5, most of all where a cell has several anchors.
POSITIVES = 20


class Matches(NamedTuple):
    """For each anchor: its box (B, A, 4), that box's label (B, A), and its class target (B, A), 0 for background."""

    boxes: Tensor
    labels: Tensor
    targets: Tensor


def centres_inside(boxes: Tensor, anchors: Tensor, min_side: float = 0.0) -> Tensor:
    """(B, M, A): whether each anchor's centre lies in each box, widened to `min_side` at least."""
    centres = (boxes[..., :2] + boxes[..., 2:]) / 2
    reach = ops.maximum(boxes[..., 2:] - boxes[..., :2], min_side) / 2
    return ops.logical_and(
        ops.abs(anchors[:, 0] - centres[..., :1]) < reach[..., :1],
        ops.abs(anchors[:, 1] - centres[..., 1:]) < reach[..., 1:],
    )


def _winners(claims: Tensor) -> Tensor:
    """(B, M, A) claims -> 1 where a box has the highest claim above 0 on an anchor (the first, of equals), else 0."""
    rows = ops.arange(ops.shape(claims)[1], dtype="int32")[:, None]
    best = ops.cast(ops.argmax(claims, axis=1), "int32")[:, None]
    return ops.cast(ops.logical_and(ops.equal(rows, best), claims > 0), "float32")


def own_anchors(quality: Tensor) -> Tensor:
    """(B, M, A), 1 for the one anchor that is each box's own, even where two boxes share their best.

    Each box claims its best free anchor, and those that lose claim again. A quality of 0 is no claim.
    """

    def claim(owned: Tensor, free: Tensor) -> tuple[Tensor, Tensor]:
        won = _winners(free * ops.one_hot(ops.argmax(free, axis=2), quality.shape[2]))
        free = free * (1 - ops.max(won, axis=2, keepdims=True)) * (1 - ops.max(won, axis=1, keepdims=True))
        return owned + won, free

    return ops.while_loop(lambda _, free: ops.any(free > 0), claim, (ops.zeros_like(quality), quality))[0]


def _gather(assigned: Tensor, boxes: Tensor, labels: Tensor, targets: Tensor) -> Matches:
    rows = ops.concatenate([boxes, ops.cast(labels, "float32")[..., None]], axis=-1)
    chosen = ops.take_along_axis(rows, ops.argmax(assigned, axis=1)[..., None], axis=1)
    return Matches(chosen[..., :4], ops.cast(chosen[..., 4], "int32"), ops.max(assigned * targets, axis=1))


def match_by_overlap(boxes: Tensor, labels: Tensor, anchors: Tensor) -> Matches:
    """SSD's rule: each box takes its best anchor, and any other anchor takes a box that it overlaps by half."""
    real = ops.cast(labels >= 0, "float32")[..., None]
    overlap = bx.pairwise_iou(boxes, bx.from_centres(anchors[:, :2], anchors[:, 2:], ops), ops)
    # A box so small that it lies between anchors overlaps none, and takes the nearest.
    gaps = ops.abs((boxes[..., None, :2] + boxes[..., None, 2:]) / 2 - anchors[:, :2])
    nearness = 1e-6 / (1 + ops.sum(gaps + anchors[:, 2:], axis=-1))
    claims = 2 * own_anchors((overlap + nearness) * real) + ops.where(overlap >= MATCH_IOU, overlap, 0) * real
    return _gather(_winners(claims), boxes, labels, 1.0)


def match_by_alignment(
    boxes: Tensor, labels: Tensor, anchors: Tensor, predicted: Tensor, scores: Tensor, min_side: float
) -> Matches:
    """Of the anchors inside a box, those whose `predicted` box (B, A, 4) and `scores` (B, A, C) fit it best.

    The fit is score^0.5 x IoU. A contested anchor goes to the box that it overlaps most. The class target is the fit,
    scaled so that a box's best equals its best IoU.
    """
    overlap = bx.pairwise_iou(boxes, predicted, ops)
    score = ops.take_along_axis(ops.swapaxes(scores, 1, 2), ops.maximum(labels, 0)[..., None], axis=1)
    inside = ops.logical_and(centres_inside(boxes, anchors, min_side), (labels >= 0)[..., None])
    fit = ops.where(inside, ops.maximum(ops.sqrt(score) * overlap, 1e-30), 0)
    least = ops.top_k(fit, min(POSITIVES, fit.shape[2]))[0][..., -1:]
    chosen = ops.logical_and(inside, fit >= least)
    assigned = _winners(2 * own_anchors(fit) + ops.where(chosen, overlap, 0))
    best_fit = ops.max(fit * assigned, axis=2, keepdims=True)
    best_overlap = ops.max(overlap * assigned, axis=2, keepdims=True)
    return _gather(assigned, boxes, labels, fit * assigned / ops.maximum(best_fit, 1e-30) * best_overlap)
