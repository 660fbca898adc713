"""Every setting, with its default. A zone inherits from its camera, that from the config, and that from the model."""

import ipaddress
import os
import re
import ssl
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import unquote

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PlainValidator,
    PositiveFloat,
    TypeAdapter,
    ValidationInfo,
    model_validator,
)

from lmsdet.core.cards import is_name
from lmsdet.core.sizes import Size, parse_size
from lmsdet.monitoring.events import TYPES
from lmsdet.monitoring.geometry import WHOLE_FRAME, Polygon, parse_line, parse_polygon
from lmsdet.video.addresses import Source, parse_source, redact, split_address
from lmsdet.video.opening import Connection


def _folder(info: ValidationInfo) -> Path:
    """Where relative paths start: the config file's folder, if there is one."""
    return info.context or Path()


def _names(given: Any) -> Any:
    return [name.strip() for name in given.split(",") if name.strip()] if isinstance(given, str) else given


def _size(given: Any) -> Any:
    return parse_size(given) if isinstance(given, str) else given


def _model(given: Any, info: ValidationInfo) -> Any:
    if isinstance(given, str | os.PathLike) and not is_name(given):
        return _folder(info) / Path(given).expanduser()
    if not is_name(given) and not callable(given):
        raise ValueError("Give a zoo name, a model's file, or a detector.")
    return given


def _broker(address: str) -> str:
    if set(unquote(split_address(address, ("mqtt", "mqtts")).path)) & set("+#\0") or set(address) & set("#?"):
        raise ValueError("The address's path is the topic, which can't hold +, # or ?. Choose another.")
    return address


def _certificates(path: Path) -> Path:
    try:
        ssl.create_default_context(cafile=path)
    except OSError:
        raise ValueError(f"{path} is no file of certificates. Give one in PEM format.") from None
    return path


def _listening(given: Any) -> tuple[str, int]:
    host, _, port = str(given).strip().rpartition(":")
    if not port.isdecimal() or not 0 < int(port) < 2**16 or "@" in host:
        raise ValueError("Give a port such as 8080, or an address and a port such as 0.0.0.0:8080.")
    return host.strip("[]") or "127.0.0.1", int(port)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _event_types(names: tuple[str, ...]) -> tuple[str, ...]:
    if not set(map(str.lower, names)) <= set(TYPES):
        raise ValueError(f"Choose among: {', '.join(TYPES)}.")
    return tuple(map(str.lower, names))


def _scores(given: Any) -> float | dict[str, float]:
    if isinstance(given, Mapping):
        return {str(name): SCORE.validate_python(score) for name, score in given.items()}
    return SCORE.validate_python(given)


def _outlines(given: Any) -> list[Any]:
    """One outline or several, as a list of them."""
    if isinstance(given, Mapping):
        return list(given.values())
    several = isinstance(given, list | tuple) and not any(map(_is_point, given))
    return list(given) if several else [given]


def _named(given: Any, stem: str) -> dict[Any, Any]:
    """Those in a list are numbered, and points alone are a zone or a line with nothing else to say."""
    if not isinstance(given, Mapping):
        given = {f"{stem}{n}": each for n, each in enumerate(_outlines(given), 1)}
    return {name: each if isinstance(each, Mapping) else {"points": each} for name, each in given.items()}


def _named_zones(given: Any) -> Any:
    return _named(given, "zone") or {"frame": {"points": WHOLE_FRAME}}


def _is_point(item: Any) -> bool:
    """A pair or a lone number, as against a whole zone."""
    if isinstance(item, str):
        return "," not in item
    return not isinstance(item, Mapping) and (not hasattr(item, "__len__") or len(item) == 2)


SCORE: TypeAdapter[float] = TypeAdapter(Annotated[float, Field(gt=0, le=1)])
WITH_SECRETS = ("source", "mqtt", "notify", "token", "cameras")  # no message quotes these
LOGIN = re.compile(r"://|:[^\s\\]\S*@")
STORED_SETTINGS = (
    "classes",
    "note",
    "confirm",
    "clear",
    "loiter",
    "min_size",
    "max_size",
    "crop",
    "tile",
)  # by a model
LIVE = Connection()

Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
Place = Annotated[Path, AfterValidator(lambda path, info: _folder(info) / path.expanduser())]
Outline = Annotated[Polygon, PlainValidator(parse_polygon)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, str_strip_whitespace=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, given: Any) -> Any:
        """Keys match in any letter case, and one without a value counts as left out."""
        if not isinstance(given, Mapping):
            raise ValueError("Expected settings here, one a line, as `name: value`.")
        if any("@" in str(written) for written in given):
            raise ValueError("An address stands where a setting's name should. Put it in quotes, after `source:`.")
        tidy = {}
        for written, value in given.items():
            key = str(written).strip().lower().replace("-", "_").replace(" ", "_")
            if key.startswith("x_"):  # a place for YAML's anchors
                continue
            if key not in cls.model_fields:
                known = get_close_matches(key, cls.model_fields) or cls.model_fields
                raise ValueError(f"There is no setting {redact(str(written))!r} here. Try: {', '.join(known)}.")
            if key not in WITH_SECRETS and isinstance(value, str | list | dict) and LOGIN.search(str(value)):
                raise ValueError(f"{key} holds an address, and takes none. Check the lines round it.")
            if key in tidy:
                raise ValueError(f"{key} is set twice. Remove one.")
            if value is not None and not (isinstance(value, str) and value in ("", "null", "~")):
                tidy[key] = value
        return tidy

    def given(self) -> dict[str, Any]:
        """The settings that were not left to their defaults."""
        return {key: getattr(self, key) for key in self.model_fields_set}

    def inheriting(self, parent: Settings) -> Self:
        unset = type(self).model_fields.keys() - self.model_fields_set
        return self.model_copy(update={key: value for key, value in parent.given().items() if key in unset})


class Filter(Settings):
    """Which objects count. A size is a box's longer side, as a fraction of the frame's height."""

    classes: Names | None = None
    score: Annotated[float | dict[str, float] | None, PlainValidator(_scores)] = None  # for all classes, or by name
    min_size: float = Field(default=0, ge=0, le=10)
    max_size: float | None = Field(default=None, gt=0, le=10)

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.max_size and self.min_size >= self.max_size:
            raise ValueError("min_size must be below max_size.")
        return self


class Rule(Filter):
    """`classes` raise an alarm; those in `note` are only `seen`. Times are in seconds."""

    note: Names = ()
    confirm: NonNegativeFloat = 0.3
    clear: NonNegativeFloat = 1.5
    loiter: NonNegativeFloat = 0


class Zone(Rule):
    points: Outline


class Line(Filter):
    points: Annotated[Polygon, PlainValidator(parse_line)]


class Looking(Rule):
    """How a camera is opened, and its frames searched and judged. A model's own `watch` defaults are of these."""

    model: Annotated[Any, AfterValidator(_model)] = "lms-fast"
    size: Annotated[int | Size | None, BeforeValidator(_size)] = None
    tile: bool | None = None
    crop: bool = True
    motion: bool = True
    fps: PositiveFloat | None = None
    heartbeat: PositiveFloat = 10.0
    stalled: PositiveFloat = LIVE.stalled
    frozen: NonNegativeFloat = LIVE.frozen
    blank: NonNegativeFloat = LIVE.blank
    transport: Annotated[Literal["tcp", "udp"], BeforeValidator(lambda given: str(given).lower())] = "tcp"
    ca: Annotated[Place, AfterValidator(_certificates)] | None = None
    capture_size: Annotated[Size | None, BeforeValidator(_size)] = None
    capture_fps: PositiveFloat | None = None
    mjpeg: bool = False


class Camera(Looking):
    source: Annotated[Source, PlainValidator(lambda given, info: parse_source(given, _folder(info)))]
    zones: Annotated[dict[str, Zone], BeforeValidator(_named_zones)] = Field({}, validate_default=True)
    lines: Annotated[dict[str, Line], BeforeValidator(lambda given: _named(given, "line"))] = {}
    masks: Annotated[tuple[Outline, ...], BeforeValidator(_outlines)] = ()
    video: Place | None = None

    @property
    def connection(self) -> Connection:
        return Connection(**{name: getattr(self, name) for name in Connection._fields})


class Shared(Looking):
    """What holds for all cameras."""

    events: Place | None = None
    folder: Place | None = None
    snapshots: Place | None = None
    snapshot_mb: NonNegativeFloat = 500.0
    clips: Place | None = None
    clip_mb: NonNegativeFloat = 2000.0
    clip_before: float = Field(5.0, ge=0, le=60)
    video_mb: PositiveFloat | None = None
    keep_days: PositiveFloat | None = None
    mqtt: Annotated[str, AfterValidator(_broker)] | None = Field(None, repr=False)
    home_assistant: bool = False
    notify: Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)] = Field(
        (), repr=False
    )
    notify_on: Annotated[Names, AfterValidator(_event_types)] = ("enter", "loiter", "cross", "signal_lost")
    serve: Annotated[tuple[str, int] | None, PlainValidator(_listening)] = None
    token: str | None = Field(None, min_length=16, pattern=r"^[A-Za-z0-9._~-]+$", repr=False)

    @property
    def home(self) -> Path | None:
        """Where snapshots and clips go that are given no place of their own."""
        return self.folder or (self.events and self.events.parent)


class Config(Shared):
    cameras: dict[str, Camera] = Field(min_length=1)
