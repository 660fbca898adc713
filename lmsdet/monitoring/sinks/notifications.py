"""Notifications and webhooks, through Apprise."""

import logging
import queue
import threading
from collections.abc import Collection
from pathlib import Path

from lmsdet.core.errors import LmsdetError
from lmsdet.monitoring.events import UNSAID, Event, details, when

log = logging.getLogger("lmsdet")

MAX_WAITING = 100
PATIENCE = 10.0  # seconds at the end, for those that still wait


class Notifier:
    """One receiver, on a thread of its own, so that a slow one delays neither detection nor another receiver."""

    def __init__(self, number: int, address: str, types: Collection[str]) -> None:
        try:
            import apprise
        except ModuleNotFoundError as error:
            raise LmsdetError('notify is an extra. In lmsdet\'s folder, run: pip install ".[notify]"') from error
        self._name, self._types = f"Address {number} of notify", types  # any part of an address may be its secret
        logging.getLogger("apprise").disabled = True  # it quotes addresses
        self._apprise, self._text = apprise.Apprise(), apprise.NotifyFormat.TEXT
        if not self._apprise.add(address):
            raise LmsdetError(f"{self._name} is none that Apprise knows. Give one such as ntfy://topic or json://host.")
        self._waiting = queue.Queue[Event](MAX_WAITING)
        self._sender = threading.Thread(target=self._send, daemon=True)
        self._sender.start()

    def write(self, event: Event) -> None:
        if event["type"] in self._types:
            try:
                self._waiting.put_nowait(event)
            except queue.Full:
                log.error("%s: %s is too slow, so event %s is not sent.", event["camera"], self._name, event["id"])

    def close(self) -> None:
        self._waiting.shutdown()
        self._sender.join(PATIENCE)
        if self._sender.is_alive():
            log.error("%s never got its last %d events.", self._name, self._waiting.qsize() + 1)

    def _send(self) -> None:
        while True:
            try:
                event = self._waiting.get()
            except queue.ShutDown:
                return
            title = " ".join(str(event[key]) for key in ("name", "type", "zone", "line") if key in event)
            body = f"{when(event).strip()}: {details(event, (*UNSAID, 'snapshot', 'clip'))}"
            snapshot = event.get("snapshot")
            attach = snapshot if snapshot and Path(snapshot).is_file() else None
            if not self._apprise.notify(body, f"{event['camera']}: {title}", body_format=self._text, attach=attach):
                log.error("%s: %s did not take event %s.", event["camera"], self._name, event["id"])
