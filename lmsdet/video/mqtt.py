"""Events to an MQTT broker: in order, at least once, and kept through an outage."""

import logging
import threading
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any
from urllib.parse import unquote, urlsplit

from lmsdet.core.errors import LmsdetError
from lmsdet.video.addresses import redact
from lmsdet.video.events import Event, new_id, to_json

log = logging.getLogger("lmsdet")

KEEP_ALIVE = 5  # seconds; after 1.5 times this in silence, the broker sends the last will
PATIENCE = 5.0  # seconds for the broker to answer, at the start and at the end
MAX_WAITING = 100_000  # events of about 400 bytes
MAX_WAITING_HEARTBEATS = 1_000  # with this many events waiting, the room is kept for those that matter


class Publisher:
    """Publishes to TOPIC/events, and keeps TOPIC/status at `online` or `offline`. TOPIC is the address's path."""

    def __init__(self, address: str) -> None:
        try:
            from paho.mqtt.client import Client
            from paho.mqtt.enums import CallbackAPIVersion
        except ModuleNotFoundError as error:
            raise LmsdetError('MQTT is an extra. In lmsdet\'s folder, run: pip install ".[mqtt]"') from error
        parts, self._shown = urlsplit(address), redact(address)
        topic = unquote(parts.path).strip("/") or "lmsdet"
        self._events, self._status = f"{topic}/events", f"{topic}/status"
        self._outbox, self._receipts = SimpleQueue[str | None](), SimpleQueue[int | None]()
        self._first_answer, self._taken, self._delivered = SimpleQueue[Any](), 0, 0
        self._state = "starting"
        self._client = client = Client(CallbackAPIVersion.VERSION2, f"lmsdet{new_id()}")
        if parts.username:
            client.username_pw_set(unquote(parts.username), parts.password and unquote(parts.password))
        if secure := parts.scheme == "mqtts":
            client.tls_set()
        client.will_set(self._status, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 4)
        client.on_connect, client.on_disconnect = self._connected, self._disconnected
        client.on_publish = lambda _client, _data, number, *_: self._receipts.put(number)
        self._connect(parts.hostname or "", parts.port or (8883 if secure else 1883))
        self._sender = threading.Thread(target=self._deliver, daemon=True)
        self._sender.start()

    def write(self, event: Event) -> None:
        waiting, heartbeat = self._taken - self._delivered, event["type"] == "heartbeat"
        if waiting < (MAX_WAITING_HEARTBEATS if heartbeat else MAX_WAITING):
            self._taken += 1
            self._outbox.put(to_json(event))
        elif not heartbeat:
            log.error("%s: %d events are waiting already, so event %s is not sent.", self._shown, waiting, event["id"])

    def close(self) -> None:
        """Waits as long as events are still going out."""
        self._outbox.put(None)
        before = -1
        while self._sender.is_alive() and self._delivered > before:
            before = self._delivered
            self._sender.join(PATIENCE)
        self._receipts.put(None)
        self._state = "closing"
        with suppress(RuntimeError):  # not connected, and then the last will says the same
            self._client.publish(self._status, "offline", qos=1, retain=True).wait_for_publish(1)
        self._hang_up()
        if left := self._taken - self._delivered:
            raise LmsdetError(f"{self._shown} was away at the end, and never got the last {left} events. Check it.")

    def _connect(self, host: str, port: int) -> None:
        try:
            self._client.connect(host, port, KEEP_ALIVE)
            self._client.loop_start()
            answer = self._first_answer.get(timeout=PATIENCE)
            cause = str(answer) if answer.is_failure else None
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or str(error)
        except Empty:
            cause = "it does not answer"
        if cause:
            self._hang_up()
            raise LmsdetError(f"{self._shown} can't be used: {cause}. Check the broker's address, user and password.")

    def _hang_up(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _deliver(self) -> None:
        """One event at a time, which paho repeats until it arrives. With several, an end could pass its start."""
        for payload in iter(self._outbox.get, None):
            number = self._client.publish(self._events, payload, qos=1).mid
            if number not in iter(self._receipts.get, None):
                return
            self._delivered += 1

    def _connected(self, client: Any, _data: Any, _flags: Any, answer: Any, _properties: Any) -> None:
        if self._state == "starting":
            self._first_answer.put(answer)
        if not answer.is_failure and self._state != "closing":
            if self._state == "away":
                log.warning("%s is back. %d events were waiting.", self._shown, self._taken - self._delivered)
            self._state = "connected"
            client.publish(self._status, "online", qos=1, retain=True)

    def _disconnected(self, *_: Any) -> None:
        if self._state == "connected":
            self._state = "away"
            log.warning("%s is away. Events wait for it.", self._shown)
