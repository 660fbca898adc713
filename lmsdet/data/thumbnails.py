"""Small copies of a dataset's images, with boxes drawn."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps

from lmsdet.core.drawing import GREY, draw_boxes
from lmsdet.core.errors import ImageError
from lmsdet.data.dataset import Dataset, Sample

SHEET_IMAGES = 20
SHEET_COLUMNS = 5
CELL_WIDTH = 380
GAP = 4


def thumbnail(
    sample: Sample, size: tuple[int, int], boxes: np.ndarray, colours: np.ndarray, captions: Sequence[str]
) -> Image.Image:
    """The image fitted into `size`, with `boxes` in its own pixels drawn in the colours of these labels."""
    small = ImageOps.contain(Image.fromarray(sample.read(size).pixels), size)
    return draw_boxes(np.asarray(small), boxes * np.tile(np.divide(small.size, sample.size), 2), colours, captions)


def contact_sheet(dataset: Dataset) -> Image.Image:
    """Images with their labels as they were read: one of each class, as far as there is room, then a seeded draw.

    Ignored regions are grey.
    """
    samples = list(dataset)
    shuffled = [samples[place] for place in np.random.default_rng(0).permutation(len(samples))]
    examples = {label: sample for sample in shuffled for label in sample.labels.tolist()}
    chosen = list(dict.fromkeys([*examples.values(), *shuffled]))[:SHEET_IMAGES]
    shape = np.median([sample.size[1] / sample.size[0] for sample in chosen]).clip(0.25, 1.5)
    cell = CELL_WIDTH, round(CELL_WIDTH * shape)
    columns, step = min(len(chosen), SHEET_COLUMNS), np.add(cell, GAP)
    sheet = Image.new("RGB", tuple(step * (columns, -(-len(chosen) // columns)) - GAP), "#202020")
    for place, sample in enumerate(chosen):
        first = set(np.unique(sample.labels, return_index=True)[1].tolist())  # a caption a class keeps crowds legible
        captions = [dataset.classes[label] if row in first else "" for row, label in enumerate(sample.labels)]
        boxes = np.concatenate([sample.boxes, sample.regions])
        colours = np.concatenate([sample.labels, np.full(len(sample.regions), GREY)])
        try:
            drawn = thumbnail(sample, cell, boxes, colours, captions + [""] * len(sample.regions))
        except ImageError:
            continue  # an empty cell; the check lists the cause
        corner = step * (place % columns, place // columns) + np.subtract(cell, drawn.size) // 2
        sheet.paste(drawn, tuple(corner))
    return sheet
