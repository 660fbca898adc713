"""`watch`: from a video, a camera or a stream to events."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from os import PathLike
from typing import Any

import numpy as np

from lmsdet.api.detector import Detector
from lmsdet.api.models import is_name
from lmsdet.core.cards import read_card, zoo_names
from lmsdet.core.detections import Detections
from lmsdet.core.errors import LmsdetError
from lmsdet.core.files import StrPath
from lmsdet.runtime.tiling import default_tile
from lmsdet.video.config import checked, make_config
from lmsdet.video.search import Detect, Model, Windows
from lmsdet.video.settings import Camera, Config, Looking
from lmsdet.video.watcher import Watcher
from lmsdet.video.windows import crops, tiles

PLAIN_SIZE = (320, 320)  # taken for the input of a plain function, which has no spec to say


def watch(
    source: StrPath | int | None = None, model: Any = None, *, zones: Any = None, config: StrPath | None = None,
    **settings: Any,
) -> Watcher:  # fmt: skip
    """Watch a video file, a camera or a stream, or all the cameras of a `config` file, and iterate over the events.

    `model` is what `Detector` takes (`lms-fast` by default), or any function from an RGB array to `Detections`.
    `zones` maps names to polygons, in fractions of the frame. `settings` are those of a config file, such as
    `classes`, `confirm`, `events` and `mqtt`. Each event is a dict, equal to its line in the log.

        for event in lmsdet.watch("gate.mp4", zones={"track": [(0, 0.6), (1, 0.6), (1, 1), (0, 1)]}):
            print(event["type"], event["time"])
    """
    return start(make_config(source, config, model=model, zones=zones, **settings))


def start(config: Config) -> Watcher:
    """Open each camera's model, fill in its card's defaults and its stored threshold, and start watching."""
    cameras, models, open_once = {}, {}, cache(Detector)
    for name, own in config.cameras.items():
        camera = own.inheriting(config)
        given = camera.model
        cameras[name] = camera = camera.inheriting(checked(Looking, _card_defaults(given)))
        if isinstance(given, str | PathLike) or hasattr(given, "spec"):
            as_it_is = isinstance(given, Detector) and camera.size is None
            detector = given if as_it_is else open_once(given, size=camera.size)
            cameras[name] = camera = camera.inheriting(checked(Looking, {"score": detector.spec.metadata.score}))
            models[name] = _own_model(detector, camera)
        else:
            models[name] = _plain_model(given, camera)
    return Watcher(config.model_copy(update={"cameras": cameras}), models)


def _card_defaults(model: Any) -> Mapping[str, Any]:
    return read_card(model).facts.get("watch", {}) if is_name(model) and model.lower() in zoo_names() else {}


def _own_model(detector: Detector, camera: Camera) -> Model:
    """The detector's own tiling is left off: it keeps boxes that a seam cuts, and those have no foot point."""
    options: dict[str, Any] = {"score": camera.score, "tile": False}
    tiled = detector.spec.tile is not None if camera.tile is None else camera.tile
    windows = _windows(camera, detector.tile_for if tiled else None)
    return Model(detector.classes, partial(detector, **options), partial(detector.map, **options), windows)


def _plain_model(function: Detect, camera: Camera) -> Model:
    if camera.size is not None:
        raise LmsdetError("size is for lmsdet's own models. Leave it out for a function.")

    def detect(pixels: np.ndarray) -> Detections:
        found = function(pixels)
        return found[found.scores >= camera.score]

    classes = getattr(function, "classes", None) or function(np.zeros((*PLAIN_SIZE, 3), np.uint8)).classes
    windows = _windows(camera, partial(default_tile, size=PLAIN_SIZE) if camera.tile else None)
    return Model(tuple(classes), detect, partial(map, detect), windows)


def _windows(camera: Camera, tile: Callable[[tuple[int, int]], tuple[int, int]] | None) -> Windows:
    zones = [zone.points for zone in camera.zones.values()]
    return cache(lambda size: tiles(zones, size, tile(size)) if tile else crops(zones if camera.crop else [], size))
