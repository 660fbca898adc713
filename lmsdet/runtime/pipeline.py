"""A picture in, detections out, through any engine."""

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, Literal, overload

import numpy as np

from lmsdet.core.detections import Detections
from lmsdet.core.errors import ImageError
from lmsdet.core.images import ImageLike, Picture, as_picture, to_input
from lmsdet.core.threads import ahead
from lmsdet.runtime import tiling
from lmsdet.runtime.decoder import DEFAULT_SCORE, NMS_IOU, Decoder
from lmsdet.runtime.engines import Engine

Reader = Callable[[Any, tuple[float, float] | None], Picture]  # as `as_picture` and `Sample.read`


class Pipeline:
    def __init__(self, engine: Engine, workers: int = 1) -> None:
        self.engine, self.spec, self.workers = engine, engine.spec, workers
        self._decode = Decoder(engine.spec)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.spec.classes

    def __call__(self, image: ImageLike, score: float = DEFAULT_SCORE, tile: bool | None = None) -> Detections:
        """What scores at least `score` in a picture: a path, a Pillow image or a uint8 RGB array.

        `tile` adds overlapping tiles, for small objects in a large frame. By default it is as the model learnt.
        """
        return replace(self._search(self.engine, image, as_picture, score, tile), image=image)

    @overload
    def map(
        self, images: Iterable[Any], score: float = ..., tile: bool | None = ..., *, read: Reader = ...
    ) -> Iterator[Detections]: ...
    @overload
    def map(
        self, images: Iterable[Any], score: float = ..., tile: bool | None = ..., *, read: Reader = ...,
        keep_going: Literal[True],
    ) -> Iterator[Detections | ImageError]: ...  # fmt: skip

    def map(
        self, images: Iterable[Any], score: float = DEFAULT_SCORE, tile: bool | None = None, *,
        read: Reader = as_picture, keep_going: bool = False,
    ) -> Iterator[Detections | ImageError]:  # fmt: skip
        """Detections for many pictures, in order, with a picture on each core. The results hold no picture.

        With `keep_going`, a picture that can't be read yields its error instead of raising it.
        """
        own = threading.local()

        def work(image: Any) -> Detections | ImageError:
            if not hasattr(own, "engine"):
                own.engine = self.engine.single_threaded()
            try:
                return self._search(own.engine, image, read, score, tile)
            except ImageError as error:
                if keep_going:
                    return error
                raise

        return ahead(work, images, self.workers)

    def _search(self, engine: Engine, image: Any, read: Reader, score: float, tile: bool | None) -> Detections:
        def look(pixels: np.ndarray, size: tuple[int, int]) -> Detections:
            return self._decode(engine.run(to_input(pixels, self.spec.size, self.spec.greyscale)), size, score)

        if not (self.spec.tile is not None if tile is None else tile):
            return look(*read(image, self.spec.size))
        pixels, frame = read(image, None)
        side, iou = tiling.tile_for(self.spec, frame), NMS_IOU[self.spec.objective]
        return tiling.search(lambda part: look(part, (part.shape[1], part.shape[0])), pixels, side, iou)
