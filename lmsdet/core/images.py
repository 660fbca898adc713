"""Reading, fitting and writing images. In memory an image is uint8 RGB, (height, width, 3)."""

import io
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from lmsdet.core.decoding import decode, from_pillow, read_header, to_8_bits
from lmsdet.core.errors import ImageError
from lmsdet.core.files import StrPath
from lmsdet.core.writing import MARK, Replaceable, replacing

DRAWING_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff"})  # these can hold a mark
SUFFIXES = DRAWING_SUFFIXES | {".avif", ".bmp", ".gif", ".heic", ".heif", ".jp2", ".jpe", ".mpo", ".pgm", ".ppm"}
CONTACT_SHEET = "contact-sheet.jpg"  # `label` draws it beside a dataset, of which it is no part
SAMPLE = Path(__file__).parents[1] / "sample.jpg"  # Eileen Collins, by NASA; public domain
LUMA = (0.299, 0.587, 0.114)  # the shares of red, green and blue in grey
MEAN_COLOUR = (124, 116, 104)  # of ImageNet
JPEG_QUALITY = 92


class LoadedImage(NamedTuple):
    """`size` is the (width, height) of the image as given; `pixels` may be a reduced copy."""

    pixels: np.ndarray
    size: tuple[int, int]


ImageLike = StrPath | np.ndarray | Image.Image
# The least (width, height) to decode, or a function from the image's size to that.
AtLeast = tuple[float, float] | Callable[[tuple[int, int]], tuple[int, int]] | None


def is_image(path: Path) -> bool:
    """By name alone. Hidden files, such as macOS's `._photo.jpg`, are not."""
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def read_image(path: StrPath, at_least: AtLeast = None, exif: bool = True) -> LoadedImage:
    """Decode a file, turned upright by its EXIF or XMP orientation unless `exif` is false.

    Given `at_least` (width, height), a JPEG is decoded at a half, quarter or eighth where that leaves enough.
    """
    header = read_header(path)
    size = header.size(exif)
    needed = at_least(size) if callable(at_least) else at_least or size
    pixels = decode(path, header, spare=min(size[0] / needed[0], size[1] / needed[1]))
    return LoadedImage(header.orientation.apply(pixels) if exif else pixels, size)


def as_image(image: ImageLike, at_least: AtLeast = None) -> LoadedImage:
    """From a path, a Pillow image, or a uint8 or uint16 array that is RGB, RGBA or grey."""
    if isinstance(image, str | os.PathLike):
        return read_image(image, at_least)
    pixels: Any = from_pillow(ImageOps.exif_transpose(image)) if isinstance(image, Image.Image) else np.asarray(image)
    channels = pixels.shape[2] if pixels.ndim == 3 else int(pixels.ndim == 2)
    if pixels.dtype not in (np.uint8, np.uint16) or channels not in (1, 3, 4) or not pixels.size:
        raise ImageError(
            f"The image is {pixels.dtype} of shape {pixels.shape}. "
            "Give one image: a path, or uint8 RGB from 0 to 255 of shape (height, width, 3)."
        )
    if channels != 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB if channels == 1 else cv2.COLOR_RGBA2RGB)
    return LoadedImage(to_8_bits(pixels), (pixels.shape[1], pixels.shape[0]))


def dimmed(pixels: np.ndarray, gain: float, noise: float, rng: np.random.Generator) -> np.ndarray:
    """As in less light. `noise` is the sensor's deviation, in levels out of 255."""
    grain = np.float32(noise) * rng.standard_normal((*pixels.shape[:2], 1), np.float32)
    return np.rint(pixels * np.float32(gain) + grain).clip(0, 255).astype(np.uint8)


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """The image without its colour, still in three channels."""
    return cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def to_input(pixels: np.ndarray, size: tuple[int, int], greyscale: bool = False) -> np.ndarray:
    """Stretch an image to a network's input `size` (width, height)."""
    pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR)
    return to_grey(pixels) if greyscale else pixels


def to_jpeg(pixels: np.ndarray) -> bytes:
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "JPEG", quality=JPEG_QUALITY)
    return encoded.getvalue()


def write_drawing(
    path: StrPath, drawing: np.ndarray | Image.Image, replaceable: Replaceable, inputs: Iterable[StrPath] = ()
) -> None:
    """Save something that can be drawn again, marked as ours, in the format that the suffix names."""
    if Path(path).suffix.lower() not in DRAWING_SUFFIXES:
        raise ImageError(f"{path} must end in .jpg, .png, .webp or .tif.")
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = MARK
    with replacing(path, replaceable, inputs) as scratch:
        image = drawing if isinstance(drawing, Image.Image) else Image.fromarray(drawing)
        image.save(scratch, quality=JPEG_QUALITY, exif=exif)
