"""An image in, detections out, through any engine."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np

from lmsdet.core.class_names import match_names
from lmsdet.core.detections import Detections
from lmsdet.core.errors import ImageError, LmsdetError
from lmsdet.core.images import AtLeast, ImageLike, LoadedImage, as_image
from lmsdet.core.sizes import Size, SizeLike
from lmsdet.core.spec import as_classes
from lmsdet.core.threads import ahead
from lmsdet.runtime import windows
from lmsdet.runtime.decoder import DEFAULT_SCORE, NMS_IOU, Decoder, Query
from lmsdet.runtime.engines import Engine
from lmsdet.runtime.fitting import Fitter

Reader = Callable[[Any, AtLeast], LoadedImage]  # as `as_image` and `Sample.read`


class Filters(TypedDict, total=False):
    classes: Sequence[str] | None
    iou: float | None
    limit: int | None


class Pipeline:
    def __init__(self, engine: Engine, workers: int = 1, size: SizeLike | None = None) -> None:
        self.engine, self.spec, self.workers = engine, engine.spec, workers
        self.fitter = Fitter(engine.spec, engine.resizable, size)
        self._decode = Decoder(engine.spec)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.spec.classes

    @property
    def score(self) -> float:
        """The default threshold: the one that the model stores, or else 0.4."""
        return self.spec.metadata.score or DEFAULT_SCORE

    def __call__(
        self, image: ImageLike, score: float | None = None, tile: bool | None = None, **filters: Unpack[Filters]
    ) -> Detections:
        """Detections from the confidence `score` up, in a path, a Pillow image or a uint8 RGB array.

        `tile` adds overlapping tiles, for small objects in a large frame. By default it is as the model learnt.
        `classes` keeps only those names, `iou` is the threshold of NMS, and `limit` keeps only so many of the best.
        """
        found = self._search(self.engine, image, as_image, self.query(score, **filters), tile)
        return replace(found, image=image)

    @overload
    def map(
        self, images: Iterable[Any], score: float | None = ..., tile: bool | None = ..., *, read: Reader = ...,
        **filters: Unpack[Filters],
    ) -> Iterator[Detections]: ...  # fmt: skip
    @overload
    def map(
        self, images: Iterable[Any], score: float | None = ..., tile: bool | None = ..., *, read: Reader = ...,
        keep_going: Literal[True], **filters: Unpack[Filters],
    ) -> Iterator[Detections | ImageError]: ...  # fmt: skip

    def map(
        self, images: Iterable[Any], score: float | None = None, tile: bool | None = None, *,
        read: Reader = as_image, keep_going: bool = False, **filters: Unpack[Filters],
    ) -> Iterator[Detections | ImageError]:  # fmt: skip
        """Detections for many images, in order, with an image on each core. The results hold no image.

        With `keep_going`, an image that can't be read yields its error instead of raising it.
        """
        own, query = threading.local(), self.query(score, **filters)

        def work(image: Any) -> Detections | ImageError:
            if not hasattr(own, "engine"):
                own.engine = self.engine.single_threaded()
            try:
                return self._search(own.engine, image, read, query, tile)
            except ImageError as error:
                if keep_going:
                    return error
                raise

        return ahead(work, images, self.workers)

    def query(
        self, score: float | None = None, classes: Sequence[str] | None = None, iou: float | None = None,
        limit: int | None = None,
    ) -> Query:  # fmt: skip
        """Check what a user asks for, and fill in the model's defaults."""
        score = self.score if score is None else score
        iou = NMS_IOU[self.spec.objective] if iou is None else iou
        if not 0 <= score <= 1:
            raise LmsdetError(f"The score threshold is {score}. Give a number from 0 to 1, such as {DEFAULT_SCORE}.")
        if not 0 <= iou <= 1:
            raise LmsdetError(f"iou is {iou}. Give a number from 0 to 1, such as 0.5.")
        if limit is not None and limit < 1:
            raise LmsdetError(f"limit is {limit}. Give 1 or more, or leave it out for all detections.")
        return Query(score, iou, None if classes is None else self._labels(as_classes(classes)), limit)

    def tile_for(self, frame: Size) -> Size:
        return windows.tile_for(self.spec.tile, self.fitter.size, frame)

    def _labels(self, names: Sequence[str]) -> list[int]:
        places = match_names(names, self.classes)
        if unknown := [repr(name) for name in names if name not in places]:
            raise LmsdetError(f"The model has no class {', '.join(unknown)}. It has: {', '.join(self.classes)}.")
        return list(places.values())

    def _search(self, engine: Engine, image: Any, read: Reader, query: Query, tile: bool | None) -> Detections:
        def look(pixels: np.ndarray, frame: Size) -> Detections:
            fitting = self.fitter(frame)
            return self._decode(engine.run(fitting.apply(pixels, self.spec.greyscale)), fitting, frame, query)

        if not (self.spec.tile is not None if tile is None else tile):
            return look(*read(image, self.fitter.least_size))
        pixels, frame = read(image, None)

        def look_at_part(part: np.ndarray) -> Detections:
            return look(part, (part.shape[1], part.shape[0]))

        tiles = windows.tile_windows(frame, self.tile_for(frame))
        return windows.search(look_at_part, pixels, tiles, query.iou)[: query.limit]
