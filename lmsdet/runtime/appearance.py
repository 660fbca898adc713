"""The colours in a box, by which the tracker tells apart objects that pass each other."""

import numpy as np

from lmsdet.core.images import LoadedImage

BANDS = 4  # from head to foot
# Where a box is sampled, as shares of its height and width. Its rim is mostly background.
ROWS = np.linspace(0.125, 0.875, 4 * BANDS)
COLUMNS = np.linspace(0.3125, 0.6875, 4)
# On a log scale, a change of light shifts brightness and leaves hue alone. The offset keeps noise in shadows small.
LOG_LEVELS = np.log(np.arange(256, dtype=np.float32) + 16)
TO_OPPONENT = np.array([[1 / 3, 3, 0], [1 / 3, -3, -3], [1 / 3, 0, 3]], np.float32)  # brightness, redness, blueness


def colours_in(image: LoadedImage, boxes: np.ndarray) -> np.ndarray:
    """(N, 3 x `BANDS`): the mean colour of each band of each box."""
    height, width = image.pixels.shape[:2]
    x1, y1, x2, y2 = (boxes * np.tile(np.divide((width, height), image.size), 2)).T[..., None]
    rows = (y1 + (y2 - y1) * ROWS).astype(int).clip(0, height - 1)
    columns = (x1 + (x2 - x1) * COLUMNS).astype(int).clip(0, width - 1)
    samples = LOG_LEVELS[image.pixels[rows[:, :, None], columns[:, None]]]
    bands = samples.reshape(len(boxes), BANDS, ROWS.size * COLUMNS.size // BANDS, 3).mean(2)
    return (bands @ TO_OPPONENT).reshape(len(boxes), 3 * BANDS)


def colour_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(N, M), between two results of `colours_in`. One person a second apart is about 0.2, and two are about 0.5."""
    return np.abs(first[:, None] - second).mean(-1)
