"""Reading, fitting and writing pictures. In memory a picture is uint8 RGB, (height, width, 3)."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from lmsdet.core.errors import ImageError
from lmsdet.core.files import StrPath, replacing

SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm"})
SAMPLE = Path(__file__).parents[1] / "sample.jpg"  # Eileen Collins, by NASA; public domain
LUMA = (0.299, 0.587, 0.114)  # the shares of red, green and blue in grey
MEAN_COLOUR = (124, 116, 104)  # of ImageNet
MAX_PIXELS = 120_000_000
JPEG_QUALITY = 92
MAX_BYTES = 512 * 2**20
QUARTER_TURNS = (5, 6, 7, 8)  # the EXIF orientations that swap width and height
REDUCTIONS = {8: cv2.IMREAD_REDUCED_GRAYSCALE_8, 4: cv2.IMREAD_REDUCED_GRAYSCALE_4, 2: cv2.IMREAD_REDUCED_GRAYSCALE_2}


class Picture(NamedTuple):
    """`size` is the (width, height) of the picture as given; `pixels` may be a reduced copy."""

    pixels: np.ndarray
    size: tuple[int, int]


ImageLike = StrPath | np.ndarray | Image.Image
# The least (width, height) to decode, or a function from the image's size to that.
AtLeast = tuple[float, float] | Callable[[tuple[int, int]], tuple[int, int]] | None


class Header(NamedTuple):
    stored_size: tuple[int, int]
    turned: bool  # by a quarter, when its EXIF orientation is applied
    jpeg: bool

    def size(self, exif: bool = True) -> tuple[int, int]:
        width, height = self.stored_size
        return (height, width) if exif and self.turned else (width, height)


def is_picture(path: Path) -> bool:
    """By name alone. Hidden files, such as macOS's `._photo.jpg`, are not."""
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def read_header(path: StrPath) -> Header:
    """Size and orientation, without decoding. Refuses a picture past the limits."""
    too_large = ImageError(
        f"{path} is past the limit of {MAX_PIXELS // 10**6} megapixels or {MAX_BYTES >> 20} MiB. Shrink or cut it."
    )
    try:
        length = Path(path).stat().st_size
        if not length:
            raise ImageError(f"{path} is empty. Copy or save the picture again.")
        with Image.open(path) as image:
            if length > MAX_BYTES or image.width * image.height > MAX_PIXELS:
                raise too_large
            # The base method reads the header only; PNG's own would decode the whole picture.
            turned = Image.Image.getexif(image).get(ExifTags.Base.Orientation) in QUARTER_TURNS
            turned &= image.format != "TIFF"  # Pillow and OpenCV both always turn a TIFF upright
            return Header(image.size, turned, image.format in ("JPEG", "MPO"))
    except Image.DecompressionBombError as error:
        raise too_large from error
    except (OSError, ValueError, SyntaxError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise ImageError(f"{path} can't be opened: {error.strerror}. Check the path.") from error
        raise _damaged(path) from error


def read_image(path: StrPath, at_least: AtLeast = None, exif: bool = True) -> Picture:
    """Decode a file, turned upright by its EXIF orientation unless `exif` is false.

    Given `at_least` (width, height), a JPEG is decoded at a half, quarter or eighth where that leaves enough.
    """
    header = read_header(path)
    width, height = header.size(exif)
    flags = cv2.IMREAD_COLOR_RGB | (0 if exif else cv2.IMREAD_IGNORE_ORIENTATION)
    if at_least and header.jpeg:
        needed = at_least((width, height)) if callable(at_least) else at_least
        spare = min(width / needed[0], height / needed[1])
        flags |= next((flag for factor, flag in REDUCTIONS.items() if factor <= spare), 0)
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    if pixels is None:
        raise _damaged(path)
    return Picture(pixels, (width, height) if at_least and header.jpeg else (pixels.shape[1], pixels.shape[0]))


def _damaged(path: StrPath) -> ImageError:
    return ImageError(f"{path} is damaged or not a picture. Save it again as JPEG or PNG.")


def as_picture(image: ImageLike, at_least: AtLeast = None) -> Picture:
    """From a path, a Pillow image, or a uint8 array that is RGB, RGBA or grey."""
    if isinstance(image, Image.Image):
        image = np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    if isinstance(image, str | os.PathLike):
        return read_image(image, at_least)
    pixels: Any = np.asarray(image)
    channels = pixels.shape[2] if pixels.ndim == 3 else int(pixels.ndim == 2)
    if pixels.dtype != np.uint8 or channels not in (1, 3, 4) or not pixels.size:
        raise ImageError(
            f"The picture is {pixels.dtype} of shape {pixels.shape}. "
            "Give one picture: a path, or uint8 RGB from 0 to 255 of shape (height, width, 3)."
        )
    if channels != 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB if channels == 1 else cv2.COLOR_RGBA2RGB)
    return Picture(pixels, (pixels.shape[1], pixels.shape[0]))


def dimmed(pixels: np.ndarray, gain: float, noise: float, rng: np.random.Generator) -> np.ndarray:
    """As in less light. `noise` is the sensor's deviation, in levels out of 255."""
    grain = np.float32(noise) * rng.standard_normal((*pixels.shape[:2], 1), np.float32)
    return np.rint(pixels * np.float32(gain) + grain).clip(0, 255).astype(np.uint8)


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """The picture without its colour, still in three channels."""
    return cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def to_input(pixels: np.ndarray, size: tuple[int, int], greyscale: bool = False) -> np.ndarray:
    """Stretch a picture to a network's input `size` (width, height)."""
    pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR)
    return to_grey(pixels) if greyscale else pixels


def write_image(path: StrPath, pixels: np.ndarray) -> None:
    """Save in the format that the suffix names."""
    with replacing(path) as scratch:
        Image.fromarray(pixels).save(scratch, quality=JPEG_QUALITY)
