"""Formats in which one file names many images."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from lmsdet.data.formats.common import Format
from lmsdet.data.formats.common.collector import Collector, Labels
from lmsdet.data.formats.common.pairing import note_left_over
from lmsdet.data.formats.common.split_lists import note_unnamed_folders
from lmsdet.data.formats.common.tree import Tree, key, split_in, split_named
from lmsdet.data.problems import Unusable


class Index:
    """Finds each image that a file names, and gives it to the collector with its labels."""

    def __init__(self, tree: Tree, collector: Collector) -> None:
        self.tree, self.collector = tree, collector
        self._splits: dict[Path, set[str]] = defaultdict(set)  # of each image so far
        self._unnamed: dict[Path, Path] = {}

    def add(self, file: Path, name: str, read: Callable[[], Labels], split: str | None = None) -> None:
        """Unless the entry has a `split` of its own, the file's name or the folders tell."""
        with self.collector.noting(file):
            image = self._find(file, name, split or self._split_of_file(file))
            own_file = file.stem == image.stem
            split = split or (None if own_file else self._split_of_file(file)) or self.tree.split_of(image)
            if not split:
                split, self._unnamed[image.parent] = "train", image
            if split in self._splits[image]:
                raise Unusable(f"lists {image.name}, which is already in the {split} split. The first entry is used.")
            self._splits[image].add(split)
            self.collector.add(image, [split], file, read())

    def note_left_out(self) -> None:
        folders = {image.parent for image in self._splits}
        note_left_over(self.tree, folders, self.collector)
        note_unnamed_folders(self.tree, self._unnamed, self.collector)
        for path in self.tree.images:
            if path.parent in folders and path not in self._splits:
                self.collector.note(path, "is not named in the annotations, so it is left out.")

    def _split_of_file(self, file: Path) -> str | None:
        return split_in(file.stem) or self.tree.split_of(file)

    def _find(self, file: Path, name: str, split: str | None) -> Path:
        tree = self.tree
        found = tree.named(f"{file.parent}/{name}", exactly=True)
        if not found:
            stated = split_named(key(name)[-2:-1]) or tree.split_of(file)  # then a namesake in another split is not it
            found = [path for path in tree.named(name) if not stated or tree.split_of(path) in (stated, None)]
        if len(found) > 1:
            found = [path for path in found if tree.split_of(path) == split] or found
        if not found:
            raise Unusable(f"lists {name!r:.200}, and there is no such image under {tree.root}.")
        if len(found) > 1:
            raise Unusable(f"lists {name!r:.200}, which could be {found[0]} or {found[1]}. Write its folder too.")
        return found[0]


def indexed_format(
    suffixes: tuple[str, ...],
    read_file: Callable[[Path, Index], bool],
    is_candidate: Callable[[Tree, Path], bool] = lambda *_: True,
) -> Format:
    """`read_file` returns false for a file that is not the format's. In a folder, it sees each candidate."""

    def read(files: Sequence[Path], index: Index) -> bool:
        recognised = False
        for file in files:
            with index.collector.noting(file):
                recognised |= read_file(file, index)
        return recognised

    def read_folder(tree: Tree, collector: Collector) -> bool:
        index = Index(tree, collector)
        recognised = read([file for file in tree.ending(*suffixes) if is_candidate(tree, file)], index)
        if recognised:
            index.note_left_out()
        return recognised

    def read_index(path: Path, collector: Collector) -> bool:
        """One file alone may well list a part of the images, so the others are not noted."""
        return path.suffix.lower() in suffixes and read([path], Index(Tree.around(path), collector))

    return Format(read_folder, read_index)
