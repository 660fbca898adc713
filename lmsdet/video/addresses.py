"""Where images come from, and what may be said of it: an address can hold a password anywhere after its host."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import SplitResult, urlsplit

STREAM_SCHEMES = ("rtsp", "rtsps", "http", "https")


@dataclass(frozen=True)
class Source:
    """`address` is for opening, and for nothing else. Messages and events use `shown`."""

    kind: Literal["file", "device", "stream"]
    address: str = field(repr=False)
    shown: str

    @property
    def name(self) -> str:
        """The file's name, or the stream's host."""
        return Path(self.shown).name or self.shown


def parse_source(given: object, folder: Path = Path()) -> Source:
    """From a camera's number or device, a stream's address, or a file's path, which starts at `folder`."""
    if isinstance(given, bool) or not isinstance(given, str | int | os.PathLike):
        raise ValueError("Give a video file, a camera's number, or an rtsp:// or http:// address.")
    text = str(given).strip()
    if "://" in text:
        return Source("stream", split_address(text, STREAM_SCHEMES).scheme + text[text.index("://") :], redact(text))
    path = Path(f"/dev/video{text}") if text.isdecimal() else folder / Path(text).expanduser()
    shown = str(path) if os.path.lexists(path) else redact(str(path))  # it may be a mistyped address
    return Source("device" if str(path).startswith(("/dev/video", "/dev/v4l/")) else "file", str(path), shown)


def split_address(text: str, schemes: tuple[str, ...]) -> SplitResult:
    """Raises a ValueError that quotes nothing of the address."""
    try:
        parts = urlsplit(text)
        if parts.scheme in schemes and parts.hostname and parts.port != 0:
            return parts
    except ValueError:
        pass
    raise ValueError(
        f"Give an address such as {schemes[0]}://user:password@host:port/path, by one of {', '.join(schemes)}. "
        "In a password, write / as %2F, ? as %3F, # as %23, [ as %5B and ] as %5D."
    )


def redact(text: str) -> str:
    """Of an address, the scheme, host and port alone. Other text loses what stands where a password could."""
    scheme, found, rest = text.partition("://")
    if not found:
        without_login = re.sub(r"(?s):(?!\\)[^?=]*(@|(?=[?=].*@))", ":...@", text)
        return re.sub(r"(?s)[?=].*", "...", without_login)
    host, *tail = re.split("[/?#]", rest, maxsplit=1)
    unsure = any("@" in part for part in tail)  # what looks like the host may be a password's first half
    return f"{scheme}://{'...' if unsure else host.rpartition('@')[2]}"
