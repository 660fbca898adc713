"""The input size, tiles and length that suit a dataset, for a run that was given none."""

import logging
import math
from dataclasses import replace

import keras
import numpy as np

from lmsdet.core.sizes import Size, shaped
from lmsdet.core.spec import ModelSpec
from lmsdet.data.checking import SMALLEST
from lmsdet.data.dataset import Dataset
from lmsdet.runtime.windows import tile_windows, typical_tile
from lmsdet.training.sizes import shaped_size

SMALL_SHARE = 0.2  # the boxes that decide the size are the smallest of this share, with each class counting alike
ENOUGH = 16  # pixels a side for those, at the input: two cells of the finest map
BUDGETS = (1, 2, 4)  # times the model's own pixels
MOST_PIXELS = 640 * 640  # past this, tiles take over
TILED_FRAME = 2.5  # a frame has at least so many times the input's pixels, if tiles are to show more
EPOCHS, FEWEST_EPOCHS, MOST_EPOCHS = 20, 3, 100
FEWEST_IMAGES, MOST_IMAGES = 10_000, 200_000  # that a run sees

log = logging.getLogger("lmsdet")


def suit_input(model: keras.Model, data: Dataset, verbose: int | str, tiles: bool = True) -> None:
    """Give a model whose size was left open the input that suits `data`. Of any other, warn if it is too small."""
    if not any(len(sample.boxes) for sample in data):
        return
    if model.size_is_open and model.spec.resizable:
        before = model.spec
        set_input(model, *choose_input(before, data, tiles))
        if verbose:
            print(_describe(before, model.spec, data), flush=True)
    elif not model.spec.tile and (share := np.mean(_sides(data, math.prod(model.spec.size)) < SMALLEST)) > 0.5:
        log.warning(
            "At %dx%d, %.0f%% of the boxes are under %d pixels a side, and most of those will be missed. "
            "Leave the size out, give a larger one, or use tiles.",
            *model.spec.size, 100 * share, SMALLEST,
        )  # fmt: skip


def set_input(model: keras.Model, size: Size, tile: Size | None) -> None:
    """In place. `size` differs from the model's own by whole steps, so its layers take it as they are."""
    model.spec = replace(model.spec, size=size, tile=tile, anchors=tuple(model.spec.levels_at(size)))
    model.size_is_open = False


def choose_input(spec: ModelSpec, data: Dataset, tiles: bool = True) -> tuple[Size, Size | None]:
    """The fewest pixels at which the small boxes are large enough, and a tile if even the most are too few."""
    frames = [sample.size for sample in data]
    own, native = math.prod(spec.size), float(np.median(np.prod(frames, axis=1)))
    budgets = [own * times for times in BUDGETS if times == 1 or own * times <= min(MOST_PIXELS, 1.4 * native)]
    pixels = next((budget for budget in budgets if _small_side(data, budget) >= ENOUGH), budgets[-1])
    size = shaped_size(frames, shaped(spec.size, pixels, spec.size))
    too_few = _small_side(data, pixels) < ENOUGH / 1.5 and native >= TILED_FRAME * pixels
    return size, typical_tile(frames, size) if tiles and too_few else None


def choose_epochs(images: int, verbose: int | str) -> int:
    """More for a small dataset, whose epochs have few steps, and fewer for a large one."""
    usual = min(max(EPOCHS, FEWEST_IMAGES / images), MOST_IMAGES / images)
    epochs = min(max(round(usual), FEWEST_EPOCHS), MOST_EPOCHS)
    if verbose:
        print(f"Training for {epochs} epochs, to suit {images:,} images. Give epochs for another length.", flush=True)
    return epochs


def _sides(data: Dataset, pixels: int) -> np.ndarray:
    """The root of each box's area, once its image has so many pixels."""
    areas = [np.prod(sample.boxes[:, 2:] - sample.boxes[:, :2], axis=1) / math.prod(sample.size) for sample in data]
    return np.sqrt(np.concatenate(areas) * pixels)


def _small_side(data: Dataset, pixels: int) -> float:
    labels = np.concatenate([sample.labels for sample in data])
    weights = 1 / np.bincount(labels)[labels]
    return float(np.quantile(_sides(data, pixels), SMALL_SHARE, weights=weights, method="inverted_cdf"))


def _describe(before: ModelSpec, spec: ModelSpec, data: Dataset) -> str:
    frame = sorted((sample.size for sample in data), key=math.prod)[len(data) // 2]
    tiles = len(tile_windows(frame, spec.tile)) if spec.tile else 0
    cost = (1 + tiles) * math.prod(spec.size) / math.prod(before.size)
    return (
        f"The input is {spec.size[0]}x{spec.size[1]}{f', on each image and on {tiles} tiles of it' if tiles else ''}, "
        f"to suit the images and their boxes. Inference costs {cost:.1f} times what it does at "
        f"{before.size[0]}x{before.size[1]}. For another input, give --size, or size= to zoo.load."
    )
