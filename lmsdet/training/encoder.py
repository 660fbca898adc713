"""The anchor encoder: which box each anchor should predict. It runs inside the loss, in `keras.ops`.

Shapes: B images, M boxes (padded with a negative label), A anchors, C classes, K candidate anchors of a box.
Real boxes meet all anchors R at a time, and from then on only their candidates. So time follows the number of real
boxes in the batch, and no array is of size M x A.
"""

from collections.abc import Callable
from typing import NamedTuple

from keras import ops

from lmsdet.core import boxes as bx
from lmsdet.core.boxes import Tensor
from lmsdet.data.augment import IGNORED, ignoring

MATCH_IOU = 0.5
# Fewer positives, or a higher power of IoU in the fit, give an object to the shallow map that outlines it best and not
# to the deep one that can name it. That costs mAP at an IoU of 0.5, most of all where a cell has several anchors.
POSITIVES = 13
IOU_POWER = 3.0
ROWS_AT_ONCE = 32

State = tuple[Tensor, ...]


class Matches(NamedTuple):
    """For each anchor: its box (B, A, 4), that box's label (B, A), and its class target (B, A), 0 for background."""

    boxes: Tensor
    labels: Tensor
    targets: Tensor


class Rows(NamedTuple):
    """R boxes of a batch: each one's place among all B x M, its image, its corners (R, 4) and its label."""

    places: Tensor
    images: Tensor
    boxes: Tensor
    labels: Tensor


def match_by_overlap(boxes: Tensor, labels: Tensor, anchors: Tensor) -> Matches:
    """SSD's rule: each box takes its best anchor, and any other anchor takes a box that it overlaps by half."""
    corners = bx.from_centres(anchors[:, :2], anchors[:, 2:], ops)
    batch, count = ops.shape(labels)[0], ops.shape(anchors)[0]

    def quality(rows: Rows) -> tuple[Tensor, Tensor]:
        overlap = bx.pairwise_iou(rows.boxes, corners, ops)
        # A box so small that it lies between anchors overlaps none, and takes the nearest.
        gaps = ops.abs((rows.boxes[:, None, :2] + rows.boxes[:, None, 2:]) / 2 - anchors[:, :2])
        return overlap + 1e-6 / (1 + ops.sum(gaps + anchors[:, 2:], axis=-1)), overlap

    def keep_best(state: State, rows: Rows) -> State:
        best, owners = state
        overlap = bx.pairwise_iou(rows.boxes, corners, ops)
        new_best = ops.segment_max(overlap, rows.images, batch)
        claims = ops.where(overlap >= ops.take(new_best, rows.images, axis=0), rows.places[:, None], -1)
        new_owners = ops.segment_max(claims, rows.images, batch)
        return ops.maximum(best, new_best), ops.where(new_best > best, new_owners, owners)

    start = ops.zeros((batch, count)), ops.zeros((batch, count), "int32")
    best, owners = _over_rows(boxes, labels, labels >= 0, keep_best, start)
    candidates = Candidates(boxes, labels, count, quality)
    own = candidates.owners(candidates.own_anchors())
    positive = ops.logical_or(own >= 0, best >= MATCH_IOU)
    return _matches(boxes, labels, ops.where(own >= 0, own, owners), ops.cast(positive, "float32"))


def match_by_alignment(
    boxes: Tensor, labels: Tensor, anchors: Tensor, predicted: Tensor, scores: Tensor, min_side: float
) -> Matches:
    """Of the anchors inside a box, those whose `predicted` box (B, A, 4) and `scores` (B, A, C) fit it best.

    The fit is score^0.5 x IoU^`IOU_POWER`. A contested anchor goes to the box that it overlaps most. The class target
    is the fit, scaled so that a box's best equals its best IoU.
    """
    count, classes = ops.shape(anchors)[0], scores.shape[-1]
    by_class = ops.reshape(ops.transpose(scores, (0, 2, 1)), (-1, count))

    def quality(rows: Rows) -> tuple[Tensor, Tensor]:
        overlap = bx.iou(rows.boxes[:, None], ops.take(predicted, rows.images, axis=0), ops)
        score = ops.take(by_class, rows.images * classes + rows.labels, axis=0)
        fit = ops.maximum(ops.sqrt(score) * overlap**IOU_POWER, 1e-30)
        return ops.where(centres_inside(rows.boxes, anchors, min_side), fit, 0.0), overlap

    candidates = Candidates(boxes, labels, count, quality)
    fit, overlap = candidates.quality, candidates.overlap
    assigned = candidates.winners(2 * candidates.own_anchors() + ops.where(fit > 0, overlap, 0.0))
    best_fit = ops.max(fit * assigned, axis=1, keepdims=True)
    best_overlap = ops.max(overlap * assigned, axis=1, keepdims=True)
    targets = fit * assigned / ops.maximum(best_fit, 1e-30) * best_overlap
    return _matches(boxes, labels, candidates.owners(assigned), ops.maximum(candidates.by_anchor(targets), 0.0))


def ignored_classes(boxes: Tensor, labels: Tensor, anchors: Tensor, classes: int, min_side: float = 0.0) -> Tensor:
    """(B, A, C): whether an anchor's centre lies in a region that is to teach nothing of a class."""
    batch, count = ops.shape(labels)[0], ops.shape(anchors)[0]
    each_class = ignoring(ops.arange(classes, dtype="int32"))

    def add(state: State, rows: Rows) -> State:
        hidden = ops.logical_or(ops.equal(rows.labels[:, None], each_class), ops.equal(rows.labels[:, None], IGNORED))
        in_image = ops.equal(rows.images[:, None], ops.arange(batch, dtype="int32"))
        applies = ops.reshape(ops.logical_and(in_image[:, :, None], hidden[:, None]), (ROWS_AT_ONCE, -1))
        inside = centres_inside(rows.boxes, anchors, min_side)
        return (state[0] + ops.matmul(ops.transpose(ops.cast(inside, "float32")), ops.cast(applies, "float32")),)

    (regions,) = _over_rows(boxes, labels, labels <= IGNORED, add, (ops.zeros((count, batch * classes)),))
    return ops.transpose(ops.reshape(regions, (count, batch, classes)), (1, 0, 2)) > 0


def centres_inside(boxes: Tensor, anchors: Tensor, min_side: float = 0.0) -> Tensor:
    """(R, A): whether each anchor's centre lies in each box, widened to `min_side` at least."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    reach = ops.maximum(boxes[:, 2:] - boxes[:, :2], min_side) / 2
    return ops.logical_and(
        ops.abs(anchors[:, 0] - centres[:, :1]) < reach[:, :1],
        ops.abs(anchors[:, 1] - centres[:, 1:]) < reach[:, 1:],
    )


class Candidates:
    """Each box's best anchors by `measure`, which gives their quality and overlap, (R, A) each.

    `quality`, `overlap` and `slots` are (B x M, K). A slot is an anchor's place among all B x A. A quality of 0 is no
    candidate, as in all rows of padding.
    """

    def __init__(
        self, boxes: Tensor, labels: Tensor, count: Tensor, measure: Callable[[Rows], tuple[Tensor, Tensor]]
    ) -> None:
        batch, most = ops.shape(labels)
        kept = min(POSITIVES, count) if isinstance(count, int) else POSITIVES
        self.batch, self.count = batch, count

        def keep_best(state: State, rows: Rows) -> State:
            quality, overlap = measure(rows)
            best, anchors = ops.top_k(quality, kept)
            found = best, ops.take_along_axis(overlap, anchors, axis=1), rows.images[:, None] * count + anchors
            places = rows.places[:, None]
            return tuple(ops.scatter_update(old, places, new) for old, new in zip(state, found, strict=True))

        nothing = ops.zeros((batch * most, kept))
        # Rows of padding point all over the anchors, as a GPU's writes to any one of them would queue.
        spread = ops.arange(batch * most * kept, dtype="int32") % (batch * count)
        start = nothing, nothing, ops.reshape(spread, (-1, kept))
        self.quality, self.overlap, self.slots = _over_rows(boxes, labels, labels >= 0, keep_best, start)
        self.places = ops.arange(batch * most, dtype="int32")[:, None]

    def by_anchor(self, values: Tensor) -> Tensor:
        """(B x M, K) -> (B, A): the greatest that each anchor is given, or the type's least."""
        best = ops.segment_max(ops.reshape(values, (-1,)), ops.reshape(self.slots, (-1,)), self.batch * self.count)
        return ops.reshape(best, (self.batch, self.count))

    def owners(self, assigned: Tensor) -> Tensor:
        """(B, A): the place of the box that each anchor is `assigned` to (the last, of several), or below 0."""
        return self.by_anchor(ops.where(assigned > 0, self.places, -1))

    def winners(self, claims: Tensor) -> Tensor:
        """1 where a box has the highest claim above 0 on an anchor (the last, of equals), else 0."""
        highest = ops.logical_and(claims > 0, claims >= self._at_slots(self.by_anchor(claims)))
        owners = self._at_slots(self.owners(ops.cast(highest, "float32")))
        return ops.cast(ops.logical_and(highest, ops.equal(owners, self.places)), "float32")

    def own_anchors(self) -> Tensor:
        """1 for the one anchor that is each box's own, even where two boxes share their best.

        Each box claims its best free candidate, and those that lose claim again.
        """

        def claim(owned: Tensor, free: Tensor) -> tuple[Tensor, Tensor]:
            won = self.winners(free * ops.one_hot(ops.argmax(free, axis=1), free.shape[1]))
            taken = self._at_slots(self.by_anchor(won))
            free = free * (1 - ops.max(won, axis=1, keepdims=True)) * (1 - taken)
            return owned + won, free

        return ops.while_loop(lambda _, free: ops.any(free > 0), claim, (ops.zeros_like(self.quality), self.quality))[0]

    def _at_slots(self, by_anchor: Tensor) -> Tensor:
        return ops.take(ops.reshape(by_anchor, (-1,)), self.slots, axis=0)


def _over_rows(
    boxes: Tensor, labels: Tensor, wanted: Tensor, step: Callable[[State, Rows], State], state: State
) -> State:
    """Pass `state` through `step` for the `wanted` (B, M) boxes. The last box is repeated to fill the last call."""
    most, wanted = ops.shape(labels)[1], ops.cast(ops.reshape(wanted, (-1,)), "int32")
    order, total = ops.cast(ops.argsort(-wanted), "int32"), ops.sum(wanted)
    boxes, labels = ops.reshape(boxes, (-1, 4)), ops.reshape(labels, (-1,))

    def body(start: Tensor, *state: Tensor) -> State:
        places = ops.take(order, ops.minimum(start + ops.arange(ROWS_AT_ONCE, dtype="int32"), total - 1), axis=0)
        rows = Rows(places, places // most, ops.take(boxes, places, axis=0), ops.take(labels, places, axis=0))
        return start + ROWS_AT_ONCE, *step(state, rows)

    return tuple(ops.while_loop(lambda start, *_: start < total, body, (ops.zeros((), "int32"), *state))[1:])


def _matches(boxes: Tensor, labels: Tensor, owners: Tensor, targets: Tensor) -> Matches:
    owners = ops.maximum(owners, 0)
    matched = ops.take(ops.reshape(boxes, (-1, 4)), owners, axis=0)
    return Matches(matched, ops.take(ops.reshape(labels, (-1,)), owners, axis=0), targets)
