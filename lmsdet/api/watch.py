"""`watch`: from a video, a camera or a stream to events."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lmsdet.api.detector import Detector, as_detector
from lmsdet.api.resolver import Kind, resolve
from lmsdet.core.detections import Detections
from lmsdet.core.errors import LmsdetError
from lmsdet.core.files import StrPath
from lmsdet.core.threads import core_count
from lmsdet.monitoring.config import checked, make_config
from lmsdet.monitoring.planning import Model
from lmsdet.monitoring.settings import STORED_SETTINGS, Camera, Config, Looking
from lmsdet.monitoring.watcher import Watcher, naming
from lmsdet.runtime.windows import default_tile

DEFAULT_SCORE = 0.35  # for a model that stores none; below a single image's 0.4, since a box has to last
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
    """Open each camera's model, fill in the defaults that it stores, and start watching."""
    cameras, models = {}, {}
    threads = min(max(core_count() // len(config.cameras), 1), 4)
    for name, own in config.cameras.items():
        camera = own.inheriting(config)
        kind = resolve(camera.model).kind
        with naming(name):
            if kind is Kind.OTHER_OBJECT:
                cameras[name], models[name] = camera, _plain_model(camera.model, camera)
                continue
            if kind is Kind.DETECTOR:
                detector = as_detector(camera.model, camera.size)
            else:
                detector = Detector(camera.model, threads, size=camera.size)
            cameras[name] = camera.inheriting(_stored_settings(detector))
            models[name] = _own_model(detector, cameras[name])
    return Watcher(config.model_copy(update={"cameras": cameras}), models)


def _stored_settings(detector: Detector) -> Looking:
    stored = detector.spec.metadata.watch
    return checked(Looking, {key: stored[key] for key in STORED_SETTINGS if key in stored})


def _own_model(detector: Detector, camera: Camera) -> Model:
    tiled = detector.spec.tile is not None if camera.tile is None else camera.tile
    score = detector.spec.metadata.score or DEFAULT_SCORE
    return Model(detector.classes, partial(detector, tile=False), score, detector.tile_for if tiled else None)


def _plain_model(function: Callable[[np.ndarray], Detections], camera: Camera) -> Model:
    if camera.size is not None:
        raise LmsdetError("size is for lmsdet's own models. Leave it out for a function.")
    classes = getattr(function, "classes", None) or function(np.zeros((*PLAIN_SIZE, 3), np.uint8)).classes
    tile = partial(default_tile, size=PLAIN_SIZE) if camera.tile else None
    return Model(tuple(classes), lambda pixels, _: function(pixels), DEFAULT_SCORE, tile)
