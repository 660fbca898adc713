"""From an image file's bytes to uint8 RGB. OpenCV decodes what it is faster at, and Pillow the rest."""

import io
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from lmsdet.core.errors import ImageError
from lmsdet.core.files import StrPath
from lmsdet.core.orientation import BY_EXIF_VALUE, UPRIGHT, Orientation

MAX_PIXELS = 120_000_000
MAX_BYTES = 512 * 2**20
JPEG_FORMATS = ("JPEG", "MPO")
OPENCV_FORMATS = (*JPEG_FORMATS, "PNG", "TIFF", "PPM")  # Pillow would cut the last three's 16-bit colour to 8
REDUCTIONS = {8: cv2.IMREAD_REDUCED_GRAYSCALE_8, 4: cv2.IMREAD_REDUCED_GRAYSCALE_4, 2: cv2.IMREAD_REDUCED_GRAYSCALE_2}
END_MARKER = b"\xff\xd9"
NARROW = 1 / 4  # of the type's range; values that span less are stretched
OUTLIERS = 0.1  # per cent at either end, such as a sensor's dead and hot pixels


class Header(NamedTuple):
    stored_size: tuple[int, int]
    orientation: Orientation  # by EXIF or XMP
    format: str

    def size(self, exif: bool = True) -> tuple[int, int]:
        return self.orientation.size(self.stored_size) if exif else self.stored_size


def read_header(path: StrPath) -> Header:
    """Size and orientation, without decoding. Refuses an image past the limits."""
    try:
        length = Path(path).stat().st_size
        if not length:
            raise ImageError(f"{path} is empty. Copy or save the image again.")
        with _open(path) as image:
            if length > MAX_BYTES or image.width * image.height > MAX_PIXELS:
                raise _too_large(path)
            return Header(image.size, _orientation(image), image.format or "")
    except Image.DecompressionBombError as error:
        raise _too_large(path) from error
    except (OSError, ValueError, SyntaxError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise ImageError(f"{path} can't be opened: {error.strerror}. Check the path.") from error
        raise _damaged(path) from error


def decode(path: StrPath, header: Header, spare: float = 1) -> np.ndarray:
    """As it is stored. A JPEG whose sides are `spare` times what is needed may be a half, quarter or eighth of that."""
    try:
        if header.format not in OPENCV_FORMATS:
            with _open(path) as image:
                return from_pillow(image)
        flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
        if header.format in JPEG_FORMATS:
            flags |= next((flag for factor, flag in REDUCTIONS.items() if factor <= spare), 0)
        else:
            flags |= cv2.IMREAD_ANYDEPTH
        content = Path(path).read_bytes()
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
        if pixels is not None:
            return to_8_bits(pixels)
        if header.format in JPEG_FORMATS:
            return _without_end_marker(content)
        with _open(path) as image:
            return from_pillow(image)
    except (OSError, ValueError, SyntaxError, RuntimeError) as error:
        raise _damaged(path) from error


def from_pillow(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):  # more than 8 bits, which `convert` would clip at 255
        return cv2.cvtColor(to_8_bits(np.asarray(image)), cv2.COLOR_GRAY2RGB)
    return np.asarray(image.convert("RGB"))


def to_8_bits(pixels: np.ndarray) -> np.ndarray:
    """16 bits, or floats from 0 to 1, keep their brightness. A narrow range, as a thermal camera's, is stretched."""
    if pixels.dtype == np.uint8:
        return pixels
    white = 1 if pixels.dtype.kind == "f" else 2**16 - 1
    values = np.nan_to_num(pixels.astype(np.float32))
    low, high = np.percentile(values, (OUTLIERS, 100 - OUTLIERS))
    if low == high:
        low, high = values.min(), values.max()
    wide = high - low >= NARROW * white and low >= 0 and high <= white
    if wide or low == high:
        low, high = 0, white
    return np.rint((values - low) * (255 / (high - low))).clip(0, 255).astype(np.uint8)


def _open(path: StrPath) -> Image.Image:
    try:
        return Image.open(path)
    except UnidentifiedImageError:
        import pillow_heif  # only now, as it adds to the start-up time

        pillow_heif.register_heif_opener()
        return Image.open(path)


def _orientation(image: Image.Image) -> Orientation:
    if image.format == "TIFF":  # Pillow and OpenCV both always turn one upright
        return UPRIGHT
    exif = Image.Image.getexif(image)  # the base method reads the header only; PNG's own would decode the image
    return BY_EXIF_VALUE.get(exif.get(ExifTags.Base.Orientation, 1), UPRIGHT)


def _without_end_marker(content: bytes) -> np.ndarray:
    """If no more than the marker is missing, bytes that are put before it change no pixel."""
    plain, padded = (from_pillow(Image.open(io.BytesIO(content + pad + END_MARKER))) for pad in (b"", b"\x55" * 64))
    if not np.array_equal(plain, padded):
        raise ValueError("cut short")
    return plain


def _damaged(path: StrPath) -> ImageError:
    return ImageError(f"{path} is damaged or not an image. Save it again as JPEG or PNG.")


def _too_large(path: StrPath) -> ImageError:
    limits = f"{MAX_PIXELS // 10**6} megapixels or {MAX_BYTES >> 20} MiB"
    return ImageError(f"{path} is past the limit of {limits}. Shrink or cut it.")
