"""From a YAML file or from arguments to a checked `Config`. No message quotes a value, which could be a password."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from lmsdet.core.errors import LmsdetError
from lmsdet.core.files import StrPath
from lmsdet.monitoring.settings import LOGIN, Camera, Config, Settings, Shared, is_loopback
from lmsdet.video.addresses import redact

MAX_BYTES = 2**20
CAMERA_ONLY = ("zones", "lines", "masks", "video")
QUOTED = re.compile(
    r"'[^'<]{2,}'|\"[^\"]{2,}\""
)  # in PyYAML's messages: a piece of the file, as against a token's kind
REWORDED = {
    "missing": "This is missing. Add it.",
    "too_short": "This is empty. Add an entry.",
    "dict_type": "Expected names here, each as `name:` with its settings indented below.",
}


class _Loader(yaml.BaseLoader):
    """Leaves every value as text, so that a zone may be called `no` or `01`, and refuses a repeated name."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        mapping = super().construct_mapping(node, deep)
        names = set()
        for key, _ in node.value:
            if (name := key.value.strip()) in names:
                raise _Mistake(problem=f"{redact(name)!r} stands here a second time", problem_mark=key.start_mark)
            names.add(name)
        merged = mapping.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise _Mistake(problem="`<<` takes an alias of settings", problem_mark=node.start_mark)
            mapping |= {key: value for key, value in other.items() if key not in mapping}
        return mapping


class _Mistake(yaml.MarkedYAMLError):
    """One of ours, which quotes nothing secret."""


def make_config(source: Any = None, file: StrPath | None = None, **settings: Any) -> Config:
    """One `source`, or the cameras of a `file`. `settings` that are not None replace the file's top-level ones."""
    if (source is None) == (file is None):
        raise LmsdetError("Give one source (a video file, a camera's number or a stream's address), or else a config.")
    own = {key: value for key in CAMERA_ONLY if (value := settings.pop(key, None)) is not None}
    shared = checked(Shared, settings).given()
    if file is None:
        camera = checked(Camera, {"source": source, **own})
        config = Config.model_construct(cameras={camera.source.name: camera}, **shared)
    elif own:
        raise LmsdetError(f"With a config, each camera has its own {' and '.join(own)}. Set that in {file}.")
    else:
        config = checked(Config, _read(Path(file)), Path(file)).model_copy(update=shared)
    _check_together(config)
    return config


def _check_together(config: Config) -> None:
    if config.serve and not is_loopback(config.serve[0]) and not config.token:
        raise LmsdetError(
            "To serve beyond this machine, set a token of 16 characters or more: `token`, or LMSDET_TOKEN."
        )
    if config.home_assistant and not config.mqtt:
        raise LmsdetError("home_assistant needs a broker. Give it as mqtt.")
    if any(LOGIN.search(name) for name, camera in config.cameras.items() if name != camera.source.name):
        raise LmsdetError("A camera's name is an address, which events would show. Give it a plain name.")


def checked[Kind: Settings](kind: type[Kind], given: Any, file: Path | None = None) -> Kind:
    """Validate what a user wrote, in `file` if any."""
    try:
        return kind.model_validate(given, context=file and file.parent)
    except ValidationError as error:
        first = error.errors()[0]
        cause = REWORDED.get(first["type"], first["msg"].removeprefix("Value error, ").rstrip(".") + ".")
        where = " > ".join("..." if "@" in str(step) else redact(str(step)) for step in first["loc"])
        raise LmsdetError(": ".join(str(part) for part in (file, where, cause) if part)) from None


def _read(file: Path) -> Any:
    shown = redact(str(file)) if not file.exists() else file
    try:
        if file.stat().st_size > MAX_BYTES:
            raise LmsdetError(f"{file} is past a config's limit of 1 MiB. Give the YAML file that names the cameras.")
        return yaml.load(file.read_bytes(), _Loader)
    except OSError as error:
        raise LmsdetError(f"{shown} can't be opened: {error.strerror}. Check the path.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = error.problem if isinstance(error, _Mistake) else QUOTED.sub("...", str(error.problem))
        raise LmsdetError(f"{file}:{line}: {problem}. Fix the YAML there; indent with spaces.") from None
    except yaml.YAMLError:
        raise LmsdetError(f"{file} is not UTF-8 text. Save it again as UTF-8.") from None
