"""Zones, lines, masks, boxes and foot points on a frame."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from lmsdet.core.detections import Detections
from lmsdet.core.drawing import default_font
from lmsdet.monitoring.geometry import WHOLE_FRAME, Polygon, feet
from lmsdet.monitoring.settings import Camera
from lmsdet.video.frames import Frame

CALM, ALARMED, LINE, MASK = (60, 200, 255), (255, 70, 60), (255, 220, 60), (150, 150, 150)
TINT = 45  # of 255


class View(NamedTuple):
    """A frame with what was `found` in it, which is None if it was skipped, and the zones that are `alarmed`."""

    frame: Frame
    found: Detections | None
    camera: Camera
    alarmed: Collection[str]
    caption: str

    def drawn(self, longest: int | None = None) -> np.ndarray:
        """An annotated copy, with no side over `longest`."""
        pixels = self.frame.shrunk(longest) if longest else self.frame.pixels
        image = _with_places(Image.fromarray(pixels), self.camera, self.alarmed)
        if self.found:
            found = replace(self.found, boxes=self.found.boxes * image.width / self.frame.size[0])
            image = found.plot(np.asarray(image))
            draw = ImageDraw.Draw(image)
            for foot in feet(found.boxes).tolist():
                draw.circle(foot, 1.5 * _stroke(image), "white", "black")
        _write(image, (0, image.height), self.caption)
        return np.asarray(image)


def with_grid(pixels: np.ndarray, camera: Camera) -> np.ndarray:
    """A copy of the frame with its zones, over a grid of tenths from which to read points."""
    image = Image.fromarray(pixels)
    draw = ImageDraw.Draw(image, "RGBA")
    for tenth in range(1, 10):
        x, y = image.width * tenth / 10, image.height * tenth / 10
        for line in ((x, 0, x, image.height), (0, y, image.width, y)):
            draw.line(line, (255, 255, 255, 130), _stroke(image) // 2)
            _write(image, line[:2], f"0.{tenth}")
    return np.asarray(_with_places(image, camera, ()))


def _with_places(image: Image.Image, camera: Camera, alarmed: Collection[str]) -> Image.Image:
    for mask in camera.masks:
        _outline(image, mask, "mask", MASK)
    for name, zone in camera.zones.items():
        _outline(image, zone.points, name, ALARMED if name in alarmed else CALM)
    for name, line in camera.lines.items():
        _outline(image, line.points, name, LINE)
    return image


def _outline(image: Image.Image, polygon: Polygon, name: str, colour: tuple[int, ...]) -> None:
    draw = ImageDraw.Draw(image, "RGBA")
    points = [(x * (image.width - 1), y * (image.height - 1)) for x, y in polygon]
    if polygon != WHOLE_FRAME:
        draw.polygon(points, (*colour, TINT))
    draw.line([*points, points[0]], colour, _stroke(image), "curve")
    _write(image, min(points, key=sum), name, colour)


def _stroke(image: Image.Image) -> int:
    return max(2, max(image.size) // 500)


def _write(image: Image.Image, at: tuple[float, float], text: str, colour: tuple[int, ...] = (255, 255, 255)) -> None:
    """Text on a dark patch from `at`, moved to stay in the image."""
    draw, font = ImageDraw.Draw(image, "RGBA"), default_font(max(11, max(image.size) // 50))
    _, _, width, height = draw.textbbox((8, 4), text, font)
    x, y = max(min(at[0], image.width - width), 0), max(min(at[1], image.height - height), 0)
    draw.rectangle((x, y, x + width, y + height), (0, 0, 0, 170))
    draw.text((x + 4, y), text, colour, font)
