"""One connection to an MQTT broker, on which each message waits for its receipt."""

import logging
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from lmsdet.core.errors import LmsdetError
from lmsdet.monitoring.events import new_id
from lmsdet.video import tls
from lmsdet.video.addresses import redact

log = logging.getLogger("lmsdet")

KEEP_ALIVE = 5  # seconds; after 1.5 times this in silence, the broker sends the last will
PATIENCE = 5.0  # seconds for the broker to answer
OLD_BROKER = "Unsupported protocol version"
BUSY = ("Server unavailable", "Server busy", "Quota exceeded", "Connection rate exceeded", "Unspecified error")


class Away(Exception):
    """The broker can't be reached just now."""


class Refused(LmsdetError):
    """The broker will not take the login or a topic, or is not trusted."""


def topic_of(address: str) -> str:
    return unquote(urlsplit(address).path).strip("/") or "lmsdet"


class BrokerConnection:
    """MQTT 5 where the broker has it, as only that says when a topic is refused. The last will goes to `status`."""

    def __init__(self, address: str, ca: Path | None, status: str) -> None:
        try:
            import paho.mqtt.client
        except ModuleNotFoundError as error:
            raise LmsdetError('MQTT is an extra. In lmsdet\'s folder, run: pip install ".[mqtt]"') from error
        self._paho, self._shown = paho.mqtt.client, redact(address)
        self._answers: list[Any] = []
        answer = self._connect(address, ca, status, self._paho.MQTTv5)
        self.tells_refusals = str(answer) != OLD_BROKER
        if not self.tells_refusals:
            answer = self._connect(address, ca, status, self._paho.MQTTv311)
        if answer.is_failure:
            self.close()
            if str(answer) in BUSY:
                raise Away(str(answer))
            raise Refused(f"{self._shown} can't be used: {answer}. Check the broker's address, user and password.")

    def publish(self, topic: str, payload: str | bytes, retain: bool = False) -> None:
        self._client.publish(topic, payload, qos=1, retain=retain)
        if (answer := self._next_answer()).is_failure:
            raise Refused(f"{self._shown} refuses the topic {topic}: {answer}. Let this user write to it.")

    def keep_alive(self) -> None:
        if self._client.loop(0):
            raise Away("the connection was lost")

    def close(self) -> None:
        with suppress(OSError):
            self._client.disconnect()

    def _connect(self, address: str, ca: Path | None, status: str, protocol: Any) -> Any:
        parts = urlsplit(address)
        host, secure = parts.hostname or "", parts.scheme == "mqtts"
        client = self._paho.Client(self._paho.CallbackAPIVersion.VERSION2, f"lmsdet{new_id()}", protocol=protocol)
        self._client = client
        if parts.username:
            client.username_pw_set(unquote(parts.username), parts.password and unquote(parts.password))
        if secure:
            client.tls_set_context(tls.context_for(host, ca))
        client.will_set(status, "offline", qos=1, retain=True)
        client.on_connect = client.on_publish = _keeping_answers_in(self._answers)
        try:
            client.connect(host, parts.port or (8883 if secure else 1883), KEEP_ALIVE)
        except ssl.SSLCertVerificationError as error:
            cause = f"its certificate is not trusted ({error.verify_message})"
            raise Refused(f"{self._shown} can't be used: {cause}. {tls.REMEDY}") from None
        except (OSError, UnicodeError) as error:
            raise Away(getattr(error, "strerror", None) or str(error)) from None
        return self._next_answer()

    def _next_answer(self) -> Any:
        deadline = time.monotonic() + PATIENCE
        while not self._answers:
            failed = self._client.loop(0.1)
            if not self._answers and (failed or time.monotonic() > deadline):
                raise Away("the connection was lost" if failed else "it does not answer")
        return self._answers.pop()


def _keeping_answers_in(answers: list[Any]) -> Callable[..., None]:
    return lambda _client, _data, _details, answer, _properties: answers.append(answer)
