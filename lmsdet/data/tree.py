"""The files under a folder, and finding a picture among them by a name that is nearly right."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path

from lmsdet.core.files import walk
from lmsdet.core.images import SUFFIXES, is_picture

# Folders that say what kind of file they hold. A picture and its label have the same path but for these.
ROLE = re.compile(r"(jpeg)?images?|imgs?|pictures|photos|labels?|annotations?|xmls?|(data_object_)?(image|label)_2")
_SPLIT = re.compile(r"(?:obj_|images_|labels_)?(train|val|test)(?:ing|id|idation|val)?[ _-]?(?:\d*|set|data|images)")
CONTACT_SHEET = "contact-sheet.jpg"  # `label` draws it beside a dataset, of which it is no part
_TAIL = 3  # how many trailing parts of a path are compared, where the whole does not match

Key = tuple[str, ...]


def split_named(names: Iterable[str]) -> str | None:
    """The split that the first of such names as `valid`, `Training` or `test2017` stands for."""
    return next((match[1] for name in names if (match := _SPLIT.fullmatch(name.lower()))), None)


def with_labels(folder: Path) -> list[Path]:
    """A folder of pictures, and the same path with its last `images` turned into `labels`."""
    images = next((path for path in (folder, *folder.parents) if path.name.lower() == "images"), None)
    if images is None:
        return [folder]
    twins = [path for path in images.parent.iterdir() if path.name.lower() == "labels"]
    return [folder, *(twin / folder.relative_to(images) for twin in twins)]


def key(path: str | Path) -> Key:
    """A path as it is compared: no role folders, no picture suffix, and one letter case, accent form and slash."""
    folder, _, name = unicodedata.normalize("NFC", str(path)).casefold().replace("\\", "/").rpartition("/")
    stem, dot, suffix = name.rpartition(".")
    return (*_folder_key(folder), stem if dot + suffix in SUFFIXES else name)


@lru_cache(maxsize=1024)
def _folder_key(folder: str) -> Key:
    return tuple(part for part in folder.split("/") if part.strip(".") and not ROLE.fullmatch(part))


class Tree:
    """The files of a set whose folder is `root`: all that lie under it, unless `files` are given."""

    def __init__(self, root: Path, files: Iterable[Path] | None = None) -> None:
        self.root = root
        self._files = list(walk(root) if files is None else files)
        self.pictures = [path for path in self._files if is_picture(path) and path.name != CONTACT_SHEET]

    def ending(self, *suffixes: str) -> list[Path]:
        return [path for path in self._files if path.name.lower().endswith(suffixes)]

    def split_of(self, path: Path) -> str | None:
        """The split that the folders of `path` name, from the set's own folder down."""
        return split_named(path.parts[len(self.root.parts) : -1]) or split_named([self.root.name])

    def at(self, path: str | Path) -> list[Path]:
        """The pictures that have the same key as `path`."""
        return self._index.get(key(path), [])

    def like(self, path: str | Path) -> list[Path]:
        """The pictures whose paths end most like `path`, which may be partial or from another machine."""
        parts = key(path)
        return next((found for size in range(_TAIL, 0, -1) if (found := self._tails.get(parts[-size:]))), [])

    @cached_property
    def _index(self) -> dict[Key, list[Path]]:
        index = defaultdict(list)
        for picture in self.pictures:
            index[key(picture)].append(picture)
        return index

    @cached_property
    def _tails(self) -> dict[Key, list[Path]]:
        tails: dict[Key, list[Path]] = defaultdict(list)
        for parts, pictures in self._index.items():
            for tail in {parts[-size:] for size in range(1, _TAIL + 1)}:
                tails[tail] += pictures
        return tails
