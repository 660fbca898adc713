"""Datasets, decoded once, in a form that fits a GPU's memory: 16 GB for 52,000 images.

Usage: python recipes/image_store.py OUT DATASET [DATASET ...]. A dataset is known by its folder's name.
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from lmsdet.core.threads import ahead, core_count
from lmsdet.data import Sample, read_dataset
from lmsdet.data.augment import boxes_and_regions

SIDE = 384  # an image's longer side, at most


class Image(NamedTuple):
    dataset: str
    size: tuple[int, int]
    targets: np.ndarray  # (N, 5): x1, y1, x2, y2 in the pixels of `size`, and a label as the loss takes it
    read: Callable[[], np.ndarray]


class Store:
    """`pixels` (rows, SIDE, 3) holds the images one under another, and `targets` their boxes in the same order."""

    def __init__(self, folder: Path) -> None:
        self.pixels = np.load(folder / "pixels.npy", mmap_mode="r")
        with np.load(folder / "index.npz") as index:
            self.classes: list[str] = index["classes"].tolist()
            self.datasets, self.sizes = index["datasets"], index["sizes"]
            self.targets, self.counts = index["targets"], index["counts"]
        self.first_rows = starts(self.sizes[:, 1])
        self.first_targets = starts(self.counts)


def starts(lengths: np.ndarray) -> np.ndarray:
    return np.cumsum(lengths) - lengths


def write_store(folder: Path, images: Sequence[Image], classes: Sequence[str]) -> None:
    folder.mkdir(parents=True)
    sizes = np.array([image.size for image in images])
    first_rows = starts(sizes[:, 1])
    pixels = np.lib.format.open_memmap(folder / "pixels.npy", "w+", np.uint8, (int(sizes[:, 1].sum()), SIDE, 3))

    def copy(place: int) -> None:
        (width, height), row = sizes[place], first_rows[place]
        pixels[row : row + height, :width] = images[place].read()

    list(ahead(copy, range(len(images)), core_count()))
    np.savez(
        folder / "index.npz",
        classes=list(classes),
        datasets=[image.dataset for image in images],
        sizes=sizes,
        targets=np.concatenate([image.targets for image in images]),
        counts=[len(image.targets) for image in images],
    )


def shrunk(dataset: str, sample: Sample) -> Image:
    zoom = min(SIDE / max(sample.size), 1)
    size = round(sample.size[0] * zoom), round(sample.size[1] * zoom)
    boxes, labels = boxes_and_regions(sample)
    targets = np.column_stack([boxes * zoom, labels]).astype(np.float32)
    return Image(dataset, size, targets, lambda: cv2.resize(sample.read().pixels, size, interpolation=cv2.INTER_AREA))


def main(out: str, *folders: str) -> None:
    datasets = {Path(folder).name: read_dataset(folder)["train"] for folder in folders}
    classes = list(dict.fromkeys(name for dataset in datasets.values() for name in dataset.classes))
    images = [shrunk(name, sample) for name, dataset in datasets.items() for sample in dataset.with_classes(classes)]
    write_store(Path(out), images, classes)


if __name__ == "__main__":
    main(*sys.argv[1:])
