"""Datasets: reading, checking and writing them, and augmenting their images. Needs no Keras."""

from lmsdet.data.dataset import Dataset, Sample
from lmsdet.data.problems import Problem
from lmsdet.data.reading import read_dataset

__all__ = ["Dataset", "Problem", "Sample", "read_dataset"]
