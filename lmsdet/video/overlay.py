"""Zones, boxes and foot points on a frame."""

from collections.abc import Collection, Mapping

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lmsdet.core.detections import Detections
from lmsdet.video.polygons import WHOLE_FRAME, Polygon, feet

CALM, ALARMED = (60, 200, 255), (255, 70, 60)
TINT = 45  # of 255


def annotate(
    pixels: np.ndarray, zones: Mapping[str, Polygon], alarmed: Collection[str], found: Detections, caption: str
) -> np.ndarray:
    """A copy of the frame with its zones, red where `alarmed`, and what was `found`."""
    image = found.plot(np.asarray(_with_zones(Image.fromarray(pixels), zones, alarmed)))
    draw = ImageDraw.Draw(image)
    for foot in feet(found.boxes).tolist():
        draw.circle(foot, 1.5 * _stroke(image), "white", "black")
    _write(image, (0, image.height), caption)
    return np.asarray(image)


def plan(pixels: np.ndarray, zones: Mapping[str, Polygon]) -> np.ndarray:
    """A copy of the frame with its zones, over a grid of tenths from which to read points."""
    image = Image.fromarray(pixels)
    draw = ImageDraw.Draw(image, "RGBA")
    for tenth in range(1, 10):
        x, y = image.width * tenth / 10, image.height * tenth / 10
        for line in ((x, 0, x, image.height), (0, y, image.width, y)):
            draw.line(line, (255, 255, 255, 130), _stroke(image) // 2)
            _write(image, line[:2], f"0.{tenth}")
    return np.asarray(_with_zones(image, zones, ()))


def _with_zones(image: Image.Image, zones: Mapping[str, Polygon], alarmed: Collection[str]) -> Image.Image:
    draw = ImageDraw.Draw(image, "RGBA")
    for name, polygon in zones.items():
        colour = ALARMED if name in alarmed else CALM
        points = [(x * (image.width - 1), y * (image.height - 1)) for x, y in polygon]
        if polygon != WHOLE_FRAME:
            draw.polygon(points, (*colour, TINT))
        draw.line([*points, points[0]], colour, _stroke(image), "curve")
        _write(image, min(points, key=sum), name, colour)
    return image


def _stroke(image: Image.Image) -> int:
    return max(2, max(image.size) // 500)


def _write(image: Image.Image, at: tuple[float, float], text: str, colour: tuple[int, ...] = (255, 255, 255)) -> None:
    """Outlined text from `at`, moved to stay in the picture."""
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(max(11, max(image.size) // 50))
    _, _, width, height = draw.textbbox((6, 6), text, font)
    x, y = max(min(at[0], image.width - width), 0), max(min(at[1], image.height - height), 0)
    draw.text((x + 4, y + 2), text, colour, font, stroke_width=_stroke(image), stroke_fill="black")
