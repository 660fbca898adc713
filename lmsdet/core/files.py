"""Finding files, and opening a model's with clear errors."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lmsdet.core.errors import ModelError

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
