"""Scoring detections against labels. Needs no Keras."""

from lmsdet.evaluation.report import Report, score_detections
from lmsdet.evaluation.voc import mean_average_precision

__all__ = ["Report", "mean_average_precision", "score_detections"]
