"""From a YAML file or from arguments to a checked `Config`. No message quotes a value, which could be a password."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from lmsdet.core.errors import LmsdetError
from lmsdet.core.files import StrPath
from lmsdet.video.addresses import redact
from lmsdet.video.settings import Camera, Config, Settings, Shared

MAX_BYTES = 2**20
REWORDED = {
    "missing": "This is missing. Add it.",
    "too_short": "This is empty. Add an entry.",
    "dict_type": "Expected names here, each as `name:` with its settings indented below.",
}


class _Loader(yaml.BaseLoader):
    """Leaves every value as text, so that a zone may be called `no` or `01`, and refuses a repeated name."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        mapping, names = super().construct_mapping(node, deep), [key.value.strip() for key, _ in node.value]
        for n, (key, _) in enumerate(node.value):
            if names[n] in names[:n]:
                problem = f"{redact(names[n])!r} stands here a second time"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        return mapping


def make_config(source: Any = None, file: StrPath | None = None, **settings: Any) -> Config:
    """One `source`, or the cameras of a `file`. `settings` that are not None replace the file's top-level ones."""
    if (source is None) == (file is None):
        raise LmsdetError("Give one source (a video file, a camera's number or a stream's address), or else a config.")
    own = {key: value for key in ("zones", "video") if (value := settings.pop(key, None)) is not None}
    shared = checked(Shared, settings).given()
    if file is None:
        camera = checked(Camera, {"source": source, **own})
        return Config.model_construct(cameras={camera.source.name: camera}, **shared)
    if own:
        raise LmsdetError(f"With a config, each camera has its own {' and '.join(own)}. Set that in {file}.")
    return checked(Config, _read(Path(file)), Path(file)).model_copy(update=shared)


def checked[Kind: Settings](kind: type[Kind], given: Any, file: Path | None = None) -> Kind:
    """Validate what a user wrote, in `file` if any."""
    try:
        return kind.model_validate(given, context=file and file.parent)
    except ValidationError as error:
        first = error.errors()[0]
        cause = REWORDED.get(first["type"], first["msg"].removeprefix("Value error, ").rstrip(".") + ".")
        where = " > ".join(redact(str(step)) for step in first["loc"])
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
        raise LmsdetError(f"{file}:{line}: {error.problem}. Mend the YAML there; indent with spaces.") from None
    except yaml.YAMLError:
        raise LmsdetError(f"{file} is not UTF-8 text. Save it again as UTF-8.") from None
