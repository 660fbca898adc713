"""Detections for each image of a folder, and for each frame of a video, a camera or a stream."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lmsdet.core.detections import Detections
from lmsdet.core.errors import DatasetError, LmsdetError
from lmsdet.core.files import StrPath
from lmsdet.core.images import AtLeast, LoadedImage, as_image
from lmsdet.runtime.pipeline import Pipeline
from lmsdet.runtime.tracking import WEAK, Tracker
from lmsdet.video.addresses import Source, parse_source
from lmsdet.video.media import find_media, is_video

if TYPE_CHECKING:
    from lmsdet.video.frames import Frame
    from lmsdet.video.reader import Video

FOLDER_RATE = 10  # frames a second, at which images are taken to have been shot
Item = Path | Source  # an image, or anything that has frames
Result = tuple[Detections, LoadedImage] | LmsdetError


def find_items(given: StrPath | int, out: Path | None = None) -> list[Item]:
    """What a file, a folder, a glob, a camera's number or an address stands for."""
    try:
        source = parse_source(given)
    except ValueError as error:
        raise LmsdetError(str(error)) from None
    if isinstance(given, int) or (source.kind != "file" and not (Path(given).is_dir() or Path(given).is_file())):
        return [source]
    try:
        files = find_media(given, out)
    except DatasetError as error:  # it may be a mistyped address, with a password
        raise DatasetError(str(error).replace(str(given), source.shown)) from None
    return [Source("file", str(file), str(file)) if is_video(file) else file for file in files]


def stream(
    pipeline: Pipeline, items: Iterable[Item], track: bool = False, score: float | None = None, **options: Any
) -> Generator[Detections | LmsdetError]:
    """As `_search`. With `track`, each video is followed apart, and so are the images of each folder."""
    score = pipeline.score if score is None else score
    tracker, folder = Tracker(score), None
    with closing(_search(pipeline, items, score=WEAK * score if track else score, **options)) as results:
        for number, result in enumerate(results):
            if isinstance(result, LmsdetError):
                yield result
                continue
            found, image = result
            if not track:
                yield found
                continue
            before, folder = folder, Path(str(found.source)).parent if found.time is None else None
            if found.frame == 0 or folder != before:
                tracker = Tracker(score)
            yield tracker.update(found, image, number / FOLDER_RATE if found.time is None else found.time)


def _search(pipeline: Pipeline, items: Iterable[Item], **options: Any) -> Generator[Result]:
    """In order. What can't be read yields its error, and the rest goes on. `options` are the pipeline's."""
    for are_images, group in groupby(items, lambda item: isinstance(item, Path)):
        run: list[Any] = list(group)
        if are_images:
            yield from _images(pipeline, run, options)
            continue
        for source in run:
            try:
                yield from _frames(pipeline, source, options)
            except LmsdetError as error:
                yield error


def _images(pipeline: Pipeline, paths: list[Path], options: dict[str, Any]) -> Iterator[Result]:
    waiting: dict[int, LoadedImage] = {}

    def read(number: int, at_least: AtLeast) -> LoadedImage:
        waiting[number] = as_image(paths[number], at_least)
        return waiting[number]

    for number, found in enumerate(pipeline.map(range(len(paths)), read=read, keep_going=True, **options)):
        if isinstance(found, LmsdetError):
            yield found
        else:
            yield replace(found, image=paths[number], source=str(paths[number])), waiting.pop(number)


def _frames(pipeline: Pipeline, source: Source, options: dict[str, Any]) -> Iterator[Result]:
    from lmsdet.video.reader import Video  # FFmpeg loads only for a video

    video = Video(source)
    results = _search_live(pipeline, video, options) if video.live else _search_file(pipeline, video, options)
    with closing(results):
        for number, (frame, found) in enumerate(results):
            placed = replace(found, image=frame.pixels, source=source.shown, frame=number, time=frame.time)
            yield placed, LoadedImage(frame.pixels, frame.size)


def _search_file(pipeline: Pipeline, video: Video, options: dict[str, Any]) -> Generator[tuple[Frame, Detections]]:
    """Every frame, decoded while those before it are searched."""
    waiting: deque[Frame] = deque()

    def decoded() -> Iterator[np.ndarray]:
        for frame in video.frames():
            waiting.append(frame)
            yield frame.pixels

    with closing(video):
        for found in pipeline.map(decoded(), **options):
            yield waiting.popleft(), found


def _search_live(pipeline: Pipeline, video: Video, options: dict[str, Any]) -> Generator[tuple[Frame, Detections]]:
    """Always the newest frame, timed from the first. A lost connection is opened again."""
    from lmsdet.video.live import LiveFeed
    from lmsdet.video.opening import Connection

    start = None
    with closing(LiveFeed(video.source.name, video.source, Connection(), video)) as feed:
        while True:
            if arrival := feed.take(timeout=1):
                frame = arrival.frame
                start = start or frame.time
                frame.time -= start
                yield frame, pipeline(frame.pixels, **options)
