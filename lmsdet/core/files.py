"""Files: found, written whole or not at all, and opened with clear errors."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lmsdet.core.errors import LmsdetError, ModelError

StrPath = str | os.PathLike[str]
_SKIPPED = {"__MACOSX", "SegmentationClass", "SegmentationObject"}  # litter, and VOC's masks


def walk(root: Path) -> Iterator[Path]:
    """Every file that is not hidden, in a fixed order. Linked folders are followed, each once."""
    seen = set()
    for folder, children, names in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            children.clear()
            continue
        seen.add(real)
        children[:] = sorted(name for name in children if name[0] != "." and name not in _SKIPPED)
        parent = Path(folder)
        yield from (parent / name for name in sorted(names) if name[0] != ".")


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path of the same name. The file or folder made there replaces `path` if the block ends well."""
    path = Path(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".lmsdet-", dir=path.parent) as folder:
            scratch = Path(folder, path.name)
            yield scratch
            if scratch.is_dir():
                if path.exists():
                    path.rename(Path(folder, f"{path.name}.old"))
            else:
                with scratch.open("rb+") as written:
                    os.fsync(written.fileno())
            scratch.replace(path)
    except OSError as error:
        raise LmsdetError(f"{path} can't be written: {error.strerror or error}. Choose another place.") from error


@contextmanager
def opening_model(path: StrPath) -> Iterator[None]:
    """Turn whatever a library raises on a bad model file into one message."""
    if not Path(path).exists():
        raise ModelError(f"{path} does not exist. Check the path.")
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{path} can't be opened. {error}") from error
    except ImportError:
        raise
    except Exception as error:
        raise ModelError(f"{path} is damaged, or is not a model that lmsdet wrote. Copy or export it again.") from error
