"""Filling the scratch folder of a dataset that is being written."""

import shutil
from pathlib import Path

from PIL import Image

from lmsdet.data.dataset import Sample
from lmsdet.data.formats.common import Stems

JPEG_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".jpe")


def copy_image(sample: Sample, folder: Path, stems: Stems) -> Path:
    """One whose boxes ignore its EXIF orientation loses that, as another tool would turn it."""
    folder.mkdir(parents=True, exist_ok=True)
    if not sample.exif:
        copy = folder / f"{stems[sample.path]}.png"
        Image.fromarray(sample.read().pixels).save(copy)
        return copy
    suffix = ".jpg" if sample.path.suffix.lower() in JPEG_SUFFIXES else sample.path.suffix.lower()
    return shutil.copyfile(sample.path, folder / f"{stems[sample.path]}{suffix}")


def put_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", errors="replace")
