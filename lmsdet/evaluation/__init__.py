"""Scoring detections against labels. Needs no Keras."""

from lmsdet.evaluation.voc import mean_average_precision

__all__ = ["mean_average_precision"]
