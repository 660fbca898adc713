"""Scoring detections against the ground truth. Needs no Keras."""

from lmsdet.evaluation.protocols.voc import mean_average_precision
from lmsdet.evaluation.report import Report
from lmsdet.evaluation.scoring import score_detections

__all__ = ["Report", "mean_average_precision", "score_detections"]
