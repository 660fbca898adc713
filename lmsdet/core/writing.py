"""The one way to write a file: whole or not at all, never over an input, and never over a stranger's file."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lmsdet.core.errors import OutputError
from lmsdet.core.files import StrPath

Replaceable = Callable[[Path], bool]  # whether a file that is in the way may go

MARK = "made by lmsdet"
MARK_REACH = 2**16  # bytes from either end of a file


def any_file(path: Path) -> bool:
    """For a file that the user named as the output, or one of a run in its own folder."""
    return True


def no_file(path: Path) -> bool:
    return False


def made_by_us(path: Path) -> bool:
    """Whether the file holds `MARK`."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(MARK_REACH)
        file.seek(max(path.stat().st_size - MARK_REACH, 0))
        return MARK.encode() in start + file.read()


def check_outputs(paths: Iterable[Path], replaceable: Replaceable, inputs: Iterable[StrPath] = ()) -> None:
    """Raise if any of `paths` may not be written. A long command calls this before its work, too."""
    in_the_way = [path for path in paths if path.exists()]
    if not in_the_way:
        return
    protected = {_identity(path) for path in map(Path, inputs) if path.exists()}
    for path in in_the_way:
        if _identity(path) in protected:
            raise OutputError(f"{path} is an input too, and writing would overwrite it. Choose another place.")
        if not replaceable(path):
            raise OutputError(f"{path} exists, and lmsdet did not write it. Move it, or choose another place.")


@contextmanager
def replacing(path: StrPath, replaceable: Replaceable, inputs: Iterable[StrPath] = ()) -> Iterator[Path]:
    """Yield a scratch path of the same name. The file or folder made there replaces `path` if the block ends well."""
    path = Path(path)
    with writing_to(path):
        check_outputs([path], replaceable, inputs)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".lmsdet-", dir=path.parent) as folder:
            scratch = Path(folder, path.name)
            yield scratch
            if scratch.is_file():
                with scratch.open("rb+") as written:
                    os.fsync(written.fileno())
            elif path.is_dir():
                path.rename(Path(folder, f"{path.name}.old"))
            scratch.replace(path)


def write_file(path: StrPath, content: str | bytes, replaceable: Replaceable, inputs: Iterable[StrPath] = ()) -> None:
    """Text is written as UTF-8."""
    with replacing(path, replaceable, inputs) as scratch:
        scratch.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turn the system's errors into one message."""
    try:
        yield
    except OSError as error:
        raise OutputError(f"{path} can't be written: {error.strerror or error}. Choose another place.") from error


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name, link and letter case of a file."""
    status = path.stat()
    return status.st_dev, status.st_ino
