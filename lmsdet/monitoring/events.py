"""An event, and its written forms. Logs outlive releases: fields and values may be added, but never changed."""

import json
import secrets
from collections.abc import Callable
from datetime import datetime
from typing import Any

Event = dict[str, Any]
Sink = Callable[[Event], None]

TYPES = ("start", "end", "enter", "leave", "loiter", "cross", "seen", "signal_lost", "signal_back", "heartbeat")
UNSAID = ("type", "time", "camera", "id", "alarm", "open", "box", "since")


def new_id() -> str:
    """Unique across cameras, runs and machines."""
    return secrets.token_hex(8)


def to_json(event: Event) -> str:
    """One line of ASCII."""
    return json.dumps(event, allow_nan=False)


def is_live(event: Event) -> bool:
    return bool(event["time"] > 10**8)  # no file is three years long


def when(event: Event) -> str:
    return f"{datetime.fromtimestamp(event['time']):%F %T}" if is_live(event) else f"{event['time']:8.1f} s"


def details(event: Event, unsaid: tuple[str, ...] = UNSAID) -> str:
    return ", ".join(f"{key} {value}" for key, value in event.items() if key not in unsaid and value is not None)


def in_words(event: Event) -> str:
    return f"{when(event)}  {event['camera']}  {event['type']:<11}  {details(event)}"
