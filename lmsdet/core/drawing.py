"""Boxes and captions on an image."""

import colorsys
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image

GOLDEN = 0.618034  # steps of hue that keep any number of classes apart
GREY = -1  # the label of a box that is no object


def class_colour(label: int) -> tuple[int, ...]:
    """A light RGB colour, on which black text reads well."""
    if label == GREY:
        return (190, 190, 190)
    return tuple(round(255 * v) for v in colorsys.hsv_to_rgb((0.13 + label * GOLDEN) % 1, 0.65, 1))


@lru_cache(maxsize=8)
def default_font(size: int) -> Any:
    from PIL import ImageFont

    return ImageFont.load_default(size)


def draw_boxes(pixels: np.ndarray, boxes: np.ndarray, labels: np.ndarray, captions: Sequence[str]) -> Image.Image:
    """A copy of `pixels` with each box in its label's colour; earlier boxes lie on top. A caption may be empty."""
    from PIL import ImageDraw

    image = Image.fromarray(pixels)
    draw, side = ImageDraw.Draw(image), max(image.size)
    font = default_font(max(11, side // 55))
    rows = list(zip(boxes.tolist(), map(class_colour, labels.tolist()), captions, strict=True))[::-1]
    for box, colour, _ in rows:
        draw.rectangle(box, outline=colour, width=max(2, side // 400))
    for box, colour, caption in rows:
        if caption:
            _, _, width, height = draw.textbbox((2, 2), caption, font)
            x, y = max(min(box[0], image.width - width - 2), 0), max(box[1] - height, 0)
            draw.rectangle((x, y, x + width + 2, y + height), fill=colour)
            draw.text((x + 2, y), caption, fill="black", font=font)
    return image
