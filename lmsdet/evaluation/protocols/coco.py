"""COCO's rules, as hotcoco applies them: AP over the overlaps 0.5 to 0.95, and by object size."""

from functools import partial

import numpy as np

from lmsdet.core.boxes import area
from lmsdet.data.dataset import ANY_CLASS
from lmsdet.evaluation.protocols.evaluation import DETECTIONS_EACH, Boxes, Evaluation
from lmsdet.evaluation.protocols.ranking import Scores, class_aps, rank

POINTS = 101
LIMIT = 100  # COCO's, on the detections of one class in one image
OVERLAPS = {"AP50": 0, "AP75": 5}  # places among the library's ten overlaps
SIZES = {"small": 1, "medium": 2, "large": 3}  # and among its size bands, after "all"


def score_coco(evaluation: Evaluation) -> Scores:
    """Difficult boxes and DontCare areas count as crowds. An object with no mask has its box's area."""
    import hotcoco

    truth, crowd, areas = _with_crowds(evaluation)
    images = [{"id": place, "width": s.size[0], "height": s.size[1]} for place, s in enumerate(evaluation.samples)]
    categories = [{"id": label, "name": name} for label, name in enumerate(evaluation.classes)]
    labelled = hotcoco.COCO.from_arrays(
        images, categories, truth.images, truth.labels, _xywh(truth), area=areas, iscrowd=crowd
    )
    results = np.column_stack(
        [evaluation.found.images, _xywh(evaluation.found), evaluation.scores, evaluation.found.labels]
    )
    whole = hotcoco.COCOeval(labelled, labelled.load_res(results), "bbox")
    whole.params.max_dets = limits = [1, 10, _limit(evaluation)]
    whole.evaluate()
    whole.accumulate()
    precision = (whole.eval or {})["precision"][..., -1].mean(1)  # (overlaps, classes, sizes), at the limit
    precision[(precision < 0) | ~evaluation.known[:, None]] = np.nan
    details = {name: precision[place, :, 0] for name, place in OVERLAPS.items()}
    details |= {name: precision[..., place].mean(0) for name, place in SIZES.items()}

    # The bootstrap needs each verdict, and reading those is slow. Only detections that may match are asked about.
    asked = np.flatnonzero(np.isin(_keys(evaluation.found), _keys(truth)))
    part = hotcoco.COCOeval(labelled, labelled.load_res(results[asked]), "bbox")
    part.params.area_rng, part.params.area_rng_lbl = part.params.area_rng[:1], ["all"]
    part.params.max_dets = limits
    part.evaluate()
    hits, ignored = np.zeros((2, len(precision), len(results)), bool)
    ignored[:, asked] = True  # as are those past the limit, which get no verdict
    for verdicts in part.eval_imgs:
        if verdicts and verdicts["dtIds"]:
            rows = asked[np.subtract(verdicts["dtIds"], 1)]
            hits[:, rows], ignored[:, rows] = verdicts["dtMatched"], verdicts["dtIgnore"]
    rankings = rank(evaluation, hits & ~ignored, ignored, ~evaluation.difficult)
    return Scores(precision[..., 0].mean(0), details, partial(class_aps, rankings, POINTS))


def _limit(evaluation: Evaluation) -> int:
    """COCO's own, unless an image has more objects of a class than that, as none of COCO's has."""
    most = int(np.unique_counts(_keys(evaluation.truth)).counts.max(initial=0))
    return LIMIT if most <= LIMIT else DETECTIONS_EACH * most


def _with_crowds(evaluation: Evaluation) -> tuple[Boxes, np.ndarray, np.ndarray]:
    """Objects and then regions, with whether each is a crowd, and its area. DontCare is a crowd of every class."""
    general, known = evaluation.regions.labels == ANY_CLASS, np.flatnonzero(evaluation.known)
    repeated = evaluation.regions.take(np.repeat(np.flatnonzero(general), len(known)))
    parts = evaluation.truth, evaluation.regions.take(~general), repeated._replace(labels=np.tile(known, general.sum()))
    boxes = Boxes(*map(np.concatenate, zip(*parts, strict=True)))
    extra = (0, len(boxes.labels) - len(evaluation.difficult))
    stated = np.pad(evaluation.column("area"), extra, constant_values=np.nan)
    crowd = np.pad(evaluation.difficult, extra, constant_values=True)
    return boxes, crowd, np.where(np.isnan(stated), area(boxes.corners), stated)


def _keys(boxes: Boxes) -> np.ndarray:
    """Equal for the boxes of one class in one image."""
    return (boxes.images << 32) + boxes.labels


def _xywh(boxes: Boxes) -> np.ndarray:
    return np.hstack([boxes.corners[:, :2], boxes.corners[:, 2:] - boxes.corners[:, :2]])
