"""The files under a folder: which image a nearly right name means, and which split a folder stands for."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from pathlib import Path

from lmsdet.core.files import walk
from lmsdet.core.images import CONTACT_SHEET, SUFFIXES, is_image

# Folders that say what kind of file they hold. An image and its label have the same path but for these.
ROLE = re.compile(r"(jpeg)?images?|imgs?|pictures|photos|labels?|annotations?|xmls?|(data_object_)?(image|label)_2")
_SPLIT = re.compile(r"(?:obj_|images_|labels_)?(train|val|test)(?:ing|id|idation|val)?[ _-]?(?:\d*|set|data|images)")
# Words that mean a held-out split in the name of a folder beside `train`. Elsewhere they are too common.
_HELD_OUT = re.compile(r"(?<![a-z])(eval(uation|uate)?|validate|dev|h[oe]ld[ _-]?out|unseen|minival)(?![a-z])")
_TAIL = 3  # how many trailing parts of a path are compared, where the whole does not match

Key = tuple[str, ...]


def split_named(names: Iterable[str]) -> str | None:
    """The split that the first of such names as `valid`, `Training` or `test2017` stands for."""
    return next((match[1] for name in names if (match := _SPLIT.fullmatch(name.lower()))), None)


def split_in(name: str) -> str | None:
    """The split that the last word to name one in `name` stands for, as in `night_test` or `instances_val2017`."""
    return split_named(re.split(r"[\W_]+", name)[::-1]) or ("val" if _HELD_OUT.search(name.lower()) else None)


def with_labels(folder: Path) -> list[Path]:
    """A folder of images, and the same path with its last `images` turned into `labels`."""
    images = next((path for path in (folder, *folder.parents) if path.name.lower() == "images"), None)
    if images is None:
        return [folder]
    beside = [path for path in images.parent.iterdir() if path.name.lower() == "labels"]
    return [folder, *(labels / folder.relative_to(images) for labels in beside)]


def key(path: str | Path) -> Key:
    """A path as it is compared: no role folders, and one letter case, accent form and slash."""
    folder, _, name = unicodedata.normalize("NFC", str(path)).casefold().replace("\\", "/").rpartition("/")
    return (*_folder_key(folder), name)


def without_suffix(parts: Key) -> Key:
    """A key less its last suffix, if that is an image's."""
    stem, dot, suffix = parts[-1].rpartition(".")
    return (*parts[:-1], stem) if dot + suffix in SUFFIXES else parts


@lru_cache(maxsize=1024)
def _folder_key(folder: str) -> Key:
    return tuple(part for part in folder.split("/") if part.strip(".") and not ROLE.fullmatch(part))


class Tree:
    """The files of a dataset whose folder is `root`: all that lie under it, unless `files` are given."""

    def __init__(self, root: Path, files: Iterable[Path] | None = None) -> None:
        self.root = root
        self.files = list(walk(root) if files is None else files)
        self.images = [path for path in self.files if is_image(path) and path.name != CONTACT_SHEET]
        self._splits: dict[Path, str | None] = {}

    @classmethod
    def around(cls, index: Path) -> Tree:
        """An index file's dataset: its folder, or the one above for such a folder as `annotations`."""
        tree = cls(index.parent)
        return cls(index.parent.parent) if not tree.images and ROLE.fullmatch(index.parent.name.lower()) else tree

    def ending(self, *suffixes: str) -> list[Path]:
        return [path for path in self.files if path.name.lower().endswith(suffixes)]

    def split_of(self, path: Path) -> str | None:
        """The split that the folders of `path` name, from the dataset's own folder down."""
        folder = path.parent
        if folder not in self._splits:
            sibling = self.beside_train(folder)
            self._splits[folder] = (
                split_named(folder.parts[len(self.root.parts) :])
                or (split_in(sibling.name) if sibling else None)
                or split_named([self.root.name])
            )
        return self._splits[folder]

    def beside_train(self, folder: Path) -> Path | None:
        """The folder at or above this one that lies beside a training folder, if one does."""
        return next((each for each in (folder, *folder.parents) if each.parent in self._homes_of_train), None)

    def named(self, name: str | Path, exactly: bool = False) -> list[Path]:
        """The images that a list or an index may mean by `name`, with or without a suffix.

        Unless `exactly`, the name may be partial or from another machine: those whose paths end most like it are given.
        """
        for table, parts in self._lookups(key(name), exactly):
            any_suffix = table.get(without_suffix(parts), [])
            if found := _called(any_suffix, parts[-1]) or table.get(parts) or any_suffix:
                return found
        return []

    def labelled_by(self, label: Path, exactly: bool = False) -> list[Path]:
        """As `named`, for a label file: `a.jpg.txt` belongs to `a.jpg.png` or else to `a.jpg`, but never to `a.png`."""
        *folders, name = key(label)
        for table, parts in self._lookups((*folders, name.rpartition(".")[0]), exactly):
            if found := table.get(parts) or _called(table.get(without_suffix(parts), []), parts[-1]):
                return found
        return []

    def _lookups(self, parts: Key, exactly: bool) -> Iterable[tuple[Mapping[Key, list[Path]], Key]]:
        yield self._index, parts
        if not exactly:
            yield from ((self._tails, parts[-length:]) for length in range(_TAIL, 0, -1))

    @cached_property
    def _index(self) -> dict[Key, list[Path]]:
        index = defaultdict(list)
        for image in self.images:
            index[without_suffix(key(image))].append(image)
        return index

    @cached_property
    def _tails(self) -> dict[Key, list[Path]]:
        tails: dict[Key, list[Path]] = defaultdict(list)
        for parts, images in self._index.items():
            for tail in {parts[-length:] for length in range(1, _TAIL + 1)}:
                tails[tail] += images
        return tails

    @cached_property
    def _homes_of_train(self) -> set[Path]:
        folders = {image.parent for image in self.images}
        inner = {each for folder in folders for each in (folder, *folder.parents) if self.root in each.parents}
        return {folder.parent for folder in inner if split_in(folder.name) == "train"}


def _called(images: list[Path], name: str) -> list[Path]:
    return [image for image in images if key(image.name)[-1] == name]
