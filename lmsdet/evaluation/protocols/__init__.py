"""The ways to compute an AP."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from lmsdet.evaluation.protocols.coco import score_coco
from lmsdet.evaluation.protocols.evaluation import Evaluation
from lmsdet.evaluation.protocols.kitti import score_kitti
from lmsdet.evaluation.protocols.ranking import Scores
from lmsdet.evaluation.protocols.voc import score_voc


class Protocol(NamedTuple):
    title: str
    score: Callable[[Evaluation], Scores]


PROTOCOLS = {
    "voc07": Protocol("VOC2007: IoU 0.5, 11 recalls", score_voc),
    "voc12": Protocol("VOC2012: IoU 0.5, all recalls", partial(score_voc, points=None)),
    "coco": Protocol("COCO: IoU 0.5 to 0.95", score_coco),
    "kitti": Protocol("KITTI 2D: moderate, 40 recalls", score_kitti),
}
