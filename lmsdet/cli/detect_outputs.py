"""The files that `lmsdet detect` writes. Each kind is given the results one by one."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import click
import numpy as np

from lmsdet.core.detections import Detections
from lmsdet.core.images import DRAWING_SUFFIXES, is_image, write_drawing
from lmsdet.core.writing import any_file, check_outputs, made_by_us, no_file, write_file
from lmsdet.runtime.streaming import Item
from lmsdet.video.media import is_video

if TYPE_CHECKING:
    from lmsdet.video.recorder import Recorder

NOMINAL_RATE = 25  # frames a second, for the encoder; each frame keeps its own time


class Output(Protocol):
    def add(self, found: Detections) -> None: ...
    def finish(self) -> None: ...


class Drawings:
    """Annotated copies. `out` repeats the folders below what the files share, so that no two names clash."""

    def __init__(self, items: Sequence[Item], out: Path) -> None:
        files = _files(items)
        named = _names_a_file(out)
        if named and (len(items) > 1 or any(isinstance(item, Path) != is_image(out) for item in items)):
            raise click.UsageError(f"{out} can hold just one source of its own kind. Give a folder as --out.")
        mirrored = _mirrored(files, out)
        self._places = {_name(item): out if named else _drawn_place(item, mirrored, out) for item in items}
        self._replaceable = any_file if named else made_by_us
        check_outputs(self._places.values(), any_file, files.values())
        check_outputs([self._places[_name(item)] for item in items if isinstance(item, Path)], self._replaceable)
        self._files = files
        self._recorder: Recorder | None = None

    def add(self, found: Detections) -> None:
        place = self._places[str(found.source)]
        if found.time is None:
            write_drawing(place, found.plot(), self._replaceable)
            return
        if found.frame == 0:
            from lmsdet.video.recorder import Recorder, next_free, recorded_by_us

            self.finish()
            live = found.source not in self._files
            self._recorder = Recorder(
                next_free(place) if live else place, NOMINAL_RATE, any_file if live else recorded_by_us
            )
        if self._recorder:
            self._recorder.write(np.asarray(found.plot()), found.time)

    def finish(self) -> None:
        recorder, self._recorder = self._recorder, None
        if recorder:
            recorder.close()


class Labels:
    """Beside the images, or in `out` beside untouched copies of them."""

    def __init__(self, items: Sequence[Item], format: str, out: Path | None) -> None:
        from lmsdet.data.saving import LabelSaver

        if out and _names_a_file(out):
            raise click.UsageError("With --save-labels, give a folder as --out.")
        self._saver = LabelSaver(format)
        self._copies = _mirrored(_files(items), out) if out else {}

    def add(self, found: Detections) -> None:
        image = Path(str(found.source))
        if copy := self._copies.get(str(found.source)):
            content = image.read_bytes()
            if not copy.is_file() or copy.read_bytes() != content:
                write_file(copy, content, no_file)
        if not self._saver.save(copy or image, found):
            click.echo(f"{copy or image} has a label already, which is kept.", err=True)

    def finish(self) -> None:
        if names := ", ".join(sorted(self._saver.left_out)):
            click.echo(f"The dataset has no class {names}, so those boxes are not in its labels.", err=True)


class CocoOutput:
    """Images are named by their path from the file's folder.

    Annotations may be precious, so it replaces only its own.
    """

    def __init__(self, path: Path, classes: Sequence[str], model: str) -> None:
        from lmsdet.data.formats.coco import CocoFile

        self._description = "model-labelled by lmsdet detect"
        check_outputs([path], self._is_ours)
        self._path, self._file = path, CocoFile(classes, f"{self._description} with {model}")

    def add(self, found: Detections) -> None:
        name = Path(os.path.relpath(str(found.source), self._path.parent)).as_posix()
        self._file.add_image(name, found.size or (0, 0))
        for label, (_, score, box) in zip(found.labels, found, strict=True):
            self._file.add_box(label, box, score=round(score, 4))

    def finish(self) -> None:
        if self._file.images:
            write_file(self._path, self._file.to_json(), self._is_ours)

    def _is_ours(self, path: Path) -> bool:
        with path.open("rb") as earlier:
            return self._description.encode() in earlier.read(200)


def _name(item: Item) -> str:
    return str(item) if isinstance(item, Path) else item.shown


def _names_a_file(out: Path) -> bool:
    return (is_image(out) or is_video(out)) and not out.is_dir()


def _files(items: Sequence[Item]) -> dict[str, Path]:
    names = [_name(item) for item in items if isinstance(item, Path) or item.kind == "file"]
    return {name: Path(os.path.abspath(name)) for name in names}  # noqa: PTH100 (links must stay as they are)


def _mirrored(files: dict[str, Path], out: Path) -> dict[str, Path]:
    root = os.path.commonpath([path.parent for path in files.values()]) if files else ""
    return {name: out / path.relative_to(root) for name, path in files.items()}


def _drawn_place(item: Item, mirrored: dict[str, Path], out: Path) -> Path:
    place = mirrored.get(_name(item), out / "camera.mp4")
    suffixes, added = (DRAWING_SUFFIXES, ".jpg") if isinstance(item, Path) else ({".mp4"}, ".mp4")
    return place if place.suffix.lower() in suffixes else place.with_name(place.name + added)
