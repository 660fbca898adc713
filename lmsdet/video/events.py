"""An event, and its one written form. Logs outlive releases: fields and values may be added, but never changed."""

import json
import secrets
from collections.abc import Callable
from typing import Any

Event = dict[str, Any]
Sink = Callable[[Event], None]


def new_id() -> str:
    """Unique across cameras, runs and machines."""
    return secrets.token_hex(8)


def to_json(event: Event) -> str:
    """One line of ASCII."""
    return json.dumps(event, allow_nan=False)
