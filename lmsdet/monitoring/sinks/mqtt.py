"""Events to an MQTT broker: in order, at least once, and kept through an outage and a kill."""

import logging
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path

from lmsdet.core.errors import LmsdetError
from lmsdet.monitoring.events import Event, to_json
from lmsdet.monitoring.sinks.broker import PATIENCE, Away, BrokerConnection, Refused, topic_of
from lmsdet.monitoring.sinks.state import OUTBOX, State
from lmsdet.video.addresses import redact

log = logging.getLogger("lmsdet")

MAX_WAITING = 100_000  # events of about 400 bytes
MAX_WAITING_HEARTBEATS = 1_000  # with this many events waiting, the room is kept for those that matter
RETRY_SECONDS = 1.0
IDLE_SECONDS = 0.5


class Publisher:
    """Publishes to TOPIC/events, and keeps TOPIC/status at `online` or `offline`. TOPIC is the address's path.

    `trouble` is why events are not going out, or None. A refusal at the start is raised, and an absence is not.
    """

    def __init__(self, address: str, ca: Path | None, state: State) -> None:
        self._address, self._ca, self._state, self._shown = address, ca, state, redact(address)
        self.topic = topic_of(address)
        self.status_topic = f"{self.topic}/status"
        self.waiting = deque(state.load(OUTBOX))
        self.trouble: str | None = None
        self._retained: dict[str, str | bytes] = {}
        self._unsent: dict[str, str | bytes] = {}  # of those, on this connection
        self._wake, self._closed = threading.Event(), threading.Event()
        self._delivered = 0
        self._connection: BrokerConnection | None = None
        try:
            self._connect()
        except Away as error:
            self._report(f"{self._shown} is away: {error}. Events wait for it.")
        if self._connection and not self._connection.tells_refusals:
            log.warning("%s has only MQTT 3.1.1, so it will not say if it refuses a topic.", self._shown)
        self._sender = threading.Thread(target=self._run, daemon=True)
        self._sender.start()

    def write(self, event: Event) -> None:
        heartbeat = event["type"] == "heartbeat"
        if len(self.waiting) < (MAX_WAITING_HEARTBEATS if heartbeat else MAX_WAITING):
            if not heartbeat:
                self._state.put(OUTBOX, event["id"], event)
            self.waiting.append(event)
            self._wake.set()
        elif not heartbeat:
            log.error("%s: %d events are waiting already, so %s is not sent.", self._shown, MAX_WAITING, event["id"])

    def retain(self, topic: str, payload: str | bytes) -> None:
        """Keep the broker's retained message at this, also after it restarts."""
        self._retained[topic] = self._unsent[topic] = payload
        self._wake.set()

    def close(self) -> None:
        """Waits as long as events are still going out."""
        quiet = 0.0
        while (self.waiting or (self._unsent and self._connection)) and quiet < PATIENCE:
            before = self._delivered
            self._closed.wait(0.02)
            quiet = quiet + 0.02 if self._delivered == before else 0
        self._closed.set()
        self._wake.set()
        self._sender.join(2 * PATIENCE)
        if left := sum(event["type"] != "heartbeat" for event in list(self.waiting)):
            raise LmsdetError(f"{self._shown} never got the last {left} events. They go out after the next start.")

    def _connect(self) -> BrokerConnection:
        connection = BrokerConnection(self._address, self._ca, self.status_topic)
        try:
            connection.publish(self.status_topic, "online", retain=True)
        except Away, Refused:
            connection.close()
            raise
        self._connection = connection
        self._unsent.update(self._retained)
        return connection

    def _run(self) -> None:
        while not self._closed.is_set():
            self._wake.clear()
            try:
                self._send(self._connection or self._connect())
            except Away as error:
                self._connection = None
                self._report(self.trouble or f"{self._shown} is away: {error}. Events wait for it.")
            except Refused as error:
                self._report(f"{error} Events wait.")
            else:
                if self.trouble:
                    log.warning("%s is back.", self._shown)
                self.trouble = None
                self._wake.wait(IDLE_SECONDS)
                continue
            self._closed.wait(RETRY_SECONDS)
        if self._connection:
            with suppress(Away, Refused):  # and then the last will says the same
                self._connection.publish(self.status_topic, "offline", retain=True)
                self._connection.close()

    def _send(self, connection: BrokerConnection) -> None:
        """One message at a time. With several, an end could pass its start."""
        connection.keep_alive()
        while self.waiting and not self._closed.is_set():
            event = self.waiting[0]
            connection.publish(f"{self.topic}/events", to_json(event))
            self._state.delete(OUTBOX, event["id"])
            self.waiting.popleft()
            self._delivered += 1
        for topic in list(self._unsent):
            try:
                connection.publish(topic, self._unsent.pop(topic), retain=True)
            except Refused as error:
                log.error("%s", error)

    def _report(self, trouble: str) -> None:
        if trouble != self.trouble:
            log.warning("%s", trouble)
        self.trouble = trouble
