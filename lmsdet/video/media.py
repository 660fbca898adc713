"""From a file, a folder or a glob to the images and videos that it names."""

import glob
import logging
from pathlib import Path

from lmsdet.core.errors import DatasetError
from lmsdet.core.files import StrPath, walk
from lmsdet.core.images import CONTACT_SHEET, is_image

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dav", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mjpeg", ".mjpg", ".mkv",
     ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".webm", ".wmv", ".y4m"}
)  # fmt: skip
LABEL_SUFFIXES = frozenset({".csv", ".ini", ".json", ".md", ".names", ".txt", ".xml", ".yaml", ".yml"})

log = logging.getLogger("lmsdet")


def is_video(path: Path) -> bool:
    """By name alone."""
    return path.suffix.lower() in VIDEO_SUFFIXES


def find_media(source: StrPath, out: Path | None = None) -> list[Path]:
    """In order. A folder is searched to any depth, but for what an earlier run wrote to an `out` inside it."""
    path = Path(source).expanduser()
    if path.is_file():
        return [path]
    matches = [path] if path.is_dir() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not matches:
        raise DatasetError(f"{source} does not exist. Check the path.")
    found = [file for match in matches for file in (sorted(walk(match)) if match.is_dir() else [match])]
    if out and (home := out.resolve()) not in (path.resolve(), *path.resolve().parents):
        found = [file for file in found if not file.resolve().is_relative_to(home)]
    found = [file for file in found if file.name != CONTACT_SHEET]
    usable = dict.fromkeys(file for file in found if is_image(file) or is_video(file))
    if not usable:
        raise DatasetError(
            f"{source} holds no images or videos. Give JPEG, PNG, WebP, AVIF, HEIC or TIFF files, or videos."
        )
    if skipped := [file for file in found if file not in usable and file.suffix.lower() not in LABEL_SUFFIXES]:
        log.warning("Left out %d files that are no image or video that lmsdet reads, as %s.", len(skipped), skipped[0])
    return list(usable)
