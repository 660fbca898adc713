"""What the formats share: finding an annotation's image and split, and checking its boxes."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from lmsdet.data.dataset import Dataset
from lmsdet.data.formats.common.collector import Collector
from lmsdet.data.formats.common.tree import Tree

Stems = Mapping[Path, str]  # each image's name in a dataset that is being written, less its suffix


class Format(NamedTuple):
    """The readers add what they find to the collector, and return false if the folder or file is not theirs."""

    read_folder: Callable[[Tree, Collector], bool]
    read_index: Callable[[Path, Collector], bool] = lambda *_: False
    write: Callable[[Dataset, Stems, Path], None] | None = None  # into a new folder
