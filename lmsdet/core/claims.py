"""A folder belongs to one run, which may be killed and resumed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from lmsdet.core.errors import LmsdetError

LOCK = ".lock"


@contextmanager
def claiming(folder: Path) -> Iterator[None]:
    """Make a run's folder and keep other runs out of it. The claim dies with the process."""
    lock = FileLock(folder / LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise LmsdetError(f"Another run is using {folder}. Wait for it, or choose another folder.") from error
    except OSError as error:
        raise LmsdetError(f"{folder} can't be written: {error.strerror}. Choose another folder.") from error
    try:
        yield
    finally:
        lock.release()


def check_same_run(folder: Path, stored: dict[str, Any], settings: dict[str, Any]) -> None:
    """A setting that was added after the run began is not compared."""
    if changed := [key for key, value in stored.items() if not _agrees(value, settings.get(key))]:
        raise LmsdetError(
            f"{folder} holds a run that differs in: {', '.join(changed)}. "
            "Repeat that run's command to resume it, or choose another folder."
        )


def _agrees(stored: Any, given: Any) -> bool:
    if isinstance(stored, dict) and isinstance(given, dict):
        return all(_agrees(value, given.get(key)) for key, value in stored.items())
    return bool(stored == given)
