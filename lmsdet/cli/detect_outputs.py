"""The files that `lmsdet detect` writes. Each kind is given the results one by one."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click
import numpy as np

from lmsdet.core.detections import Detections
from lmsdet.core.files import replacing
from lmsdet.core.images import is_picture
from lmsdet.data.label_text import CocoFile
from lmsdet.video.media import is_video
from lmsdet.video.streaming import Item

if TYPE_CHECKING:
    from lmsdet.video.recorder import Recorder

NOMINAL_RATE = 25  # frames a second, for the encoder; each frame keeps its own time
OURS = "model-labelled by lmsdet detect with"


class Drawings:
    """Annotated copies. `out` repeats the folders below what the files share, so that no two names clash."""

    def __init__(self, items: Sequence[Item], out: Path) -> None:
        files = {_name(item): path for item in items if (path := _path(item))}
        self.places = _places(items, files, out)
        inputs = {path.resolve() for path in files.values()}
        if any(place.resolve() in inputs for place in self.places.values()):
            raise click.UsageError(f"Drawing into {out} would overwrite the sources themselves. Choose another folder.")
        self.live = self.places.keys() - files.keys()
        self.recorder: Recorder | None = None

    def add(self, found: Detections) -> None:
        place = self.places[str(found.source)]
        if found.time is None:
            found.save(place)
            return
        if found.frame == 0:
            from lmsdet.video.recorder import Recorder

            self.close()
            self.recorder = Recorder(place, found.source in self.live, NOMINAL_RATE, replace_others=False)
        if self.recorder:
            self.recorder.write(np.asarray(found.plot()), found.time)

    def close(self) -> None:
        recorder, self.recorder = self.recorder, None
        if recorder:
            recorder.close()


class Labels:
    def __init__(self, format: str, drawings: Drawings | None) -> None:
        self.format, self.drawings = format, drawings

    def add(self, found: Detections) -> None:
        from lmsdet.data.saving import save_labels

        image = str(found.source)
        if not save_labels(image, found, self.format, self.drawings.places[image].parent if self.drawings else None):
            click.echo(f"{image} has a label already, which is kept.", err=True)


class CocoOutput:
    """Images are named by their path from the file's folder. It replaces only a file that it wrote."""

    def __init__(self, path: Path, classes: Sequence[str], model: str) -> None:
        if path.exists():
            with path.open("rb") as earlier:
                if OURS.encode() not in earlier.read(200):
                    raise click.UsageError(f"{path} exists, and `lmsdet detect` did not write it. Choose another name.")
        self.path, self.file = path, CocoFile(classes, f"{OURS} {model}")

    def add(self, found: Detections) -> None:
        name = Path(os.path.relpath(str(found.source), self.path.parent)).as_posix()
        self.file.add_image(name, found.size or (0, 0))
        for label, (_, score, box) in zip(found.labels, found, strict=True):
            self.file.add_box(label, box, score=round(score, 4))

    def write(self) -> None:
        with replacing(self.path) as scratch:
            scratch.write_text(json.dumps(self.file.content), encoding="utf-8")


def _name(item: Item) -> str:
    return str(item) if isinstance(item, Path) else item.shown


def _path(item: Item) -> Path | None:
    if isinstance(item, Path) or item.kind == "file":
        return Path(os.path.abspath(_name(item)))  # noqa: PTH100 (links must stay as they are)
    return None


def _places(items: Sequence[Item], files: dict[str, Path], out: Path) -> dict[str, Path]:
    if (is_picture(out) or is_video(out)) and not out.is_dir():
        if len(items) > 1 or any(isinstance(item, Path) != is_picture(out) for item in items):
            raise click.UsageError(f"{out} can hold just one source of its own kind. Give a folder as --out.")
        return {_name(item): out for item in items}
    root = os.path.commonpath([path.parent for path in files.values()]) if files else ""
    places = {}
    for item in items:
        name = _name(item)
        place = out / files[name].relative_to(root) if name in files else out / "camera.mp4"
        if isinstance(item, Path):
            places[name] = place if is_picture(place) else place.with_name(f"{place.name}.jpg")
        else:
            places[name] = place if place.suffix.lower() == ".mp4" else place.with_name(f"{place.name}.mp4")
    return places
