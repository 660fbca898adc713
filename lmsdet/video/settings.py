"""Every setting, with its default. A zone inherits from its camera, that from the config, and that from the card."""

import os
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self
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
    ValidationInfo,
    model_validator,
)

from lmsdet.core.sizes import Size, parse_size
from lmsdet.video.addresses import Source, parse_source, redact, split_address
from lmsdet.video.polygons import WHOLE_FRAME, Polygon, parse_polygon


def _folder(info: ValidationInfo) -> Path:
    """Where relative paths start: the config file's folder, if there is one."""
    return info.context or Path()


def _names(given: Any) -> Any:
    return [name.strip() for name in given.split(",") if name.strip()] if isinstance(given, str) else given


def _size(given: Any) -> Any:
    return parse_size(given) if isinstance(given, str) else given


def _model(given: Any, info: ValidationInfo) -> Any:
    if isinstance(given, str | os.PathLike):
        path = Path(given)
        return _folder(info) / path.expanduser() if path.suffix or path.parent.parts else given
    if not callable(given):
        raise ValueError("Give a zoo name, a model's file, or a detector.")
    return given


def _broker(address: str) -> str:
    if set(unquote(split_address(address, ("mqtt", "mqtts")).path)) & set("+#\0"):
        raise ValueError("The address's path is the topic, which can't hold + or #. Choose another.")
    return address


def _named_zones(given: Any) -> Any:
    """Zones in a list are numbered, and points alone are a zone with nothing else to say."""
    if not isinstance(given, Mapping):
        several = isinstance(given, list | tuple) and not any(map(_is_point, given))
        given = {f"zone{n}": zone for n, zone in enumerate(given if several else [given], 1)}
    zones = {name: zone if isinstance(zone, Mapping) else {"points": zone} for name, zone in given.items()}
    return zones or {"frame": {"points": WHOLE_FRAME}}


def _is_point(item: Any) -> bool:
    """A pair or a lone number, as against a whole zone."""
    if isinstance(item, str):
        return "," not in item
    return not isinstance(item, Mapping) and (not hasattr(item, "__len__") or len(item) == 2)


Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
Place = Annotated[Path, AfterValidator(lambda path, info: _folder(info) / path.expanduser())]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, str_strip_whitespace=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, given: Any) -> Any:
        """Keys match in any letter case, and one without a value counts as left out."""
        if not isinstance(given, Mapping):
            raise ValueError("Expected settings here, one a line, as `name: value`.")
        tidy = {}
        for written, value in given.items():
            key = str(written).strip().lower().replace("-", "_").replace(" ", "_")
            if key not in cls.model_fields:
                known = get_close_matches(key, cls.model_fields) or cls.model_fields
                raise ValueError(f"There is no setting {redact(str(written))!r} here. Try: {', '.join(known)}.")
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


class Rule(Settings):
    """`classes` raise an alarm; those in `note` are only `seen`. Times are in seconds."""

    classes: Names | None = None
    note: Names = ()
    confirm: NonNegativeFloat = 0.3
    clear: NonNegativeFloat = 1.5


class Zone(Rule):
    points: Annotated[Polygon, PlainValidator(parse_polygon)]


class Looking(Rule):
    """How a camera's frames are searched and judged. A card's `watch` entry holds these."""

    model: Annotated[Any, AfterValidator(_model)] = "lms-fast"
    score: float = Field(0.35, gt=0, le=1)  # below a single picture's 0.4, since a box has to last
    size: Annotated[int | Size | None, BeforeValidator(_size)] = None
    tile: bool | None = None
    crop: bool = True
    fps: PositiveFloat | None = None
    heartbeat: PositiveFloat = 10.0
    stalled: PositiveFloat = 3.0
    frozen: NonNegativeFloat = 4.0  # longer than the 1 to 2 s between key frames, which carry a quiet scene's noise
    blank: NonNegativeFloat = 2.0  # outlasts a camera's switch between day and night


class Camera(Looking):
    source: Annotated[Source, PlainValidator(lambda given, info: parse_source(given, _folder(info)))]
    zones: Annotated[dict[str, Zone], BeforeValidator(_named_zones)] = Field({}, validate_default=True)
    video: Place | None = None


class Shared(Looking):
    """What holds for all cameras."""

    events: Place | None = None
    snapshots: Place | None = None
    snapshot_mb: NonNegativeFloat = 500.0
    mqtt: Annotated[str, AfterValidator(_broker)] | None = Field(None, repr=False)


class Config(Shared):
    cameras: dict[str, Camera] = Field(min_length=1)
