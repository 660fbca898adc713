"""Label sets: reading them, and augmenting their pictures. Needs no Keras."""

from lmsdet.data.dataset import Dataset, Sample
from lmsdet.data.voc import read_dataset

__all__ = ["Dataset", "Sample", "read_dataset"]
