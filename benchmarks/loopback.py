"""Real servers on 127.0.0.1 and a stand-in detector, for the benchmark and the tests of `lmsdet watch`."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import av
import cv2
import numpy as np
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from lmsdet.core.detections import Detections

HOST = "127.0.0.1"
USER, PASSWORD = "guard", "s3cr@t#pw"
LOGIN = f"{USER}:{quote(PASSWORD, safe='')}"
CLASSES = ("person", "train")
RED, BLUE = (255, 0, 0), (0, 0, 255)


def find(program: str) -> str | None:
    return shutil.which(program, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def until(condition: Callable[[], Any], seconds: float = 30) -> Any:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} did not come true in {seconds} s")
        time.sleep(0.02)
    return result


class Program:
    """Runs for the length of a `with` block, and can be stopped and started in it. `url` is where it serves."""

    def __init__(self, name: str, *arguments: object, port: int = 0, url: str = "") -> None:
        self.command, self.port, self.url = [find(name) or name, *map(str, arguments)], port, url

    def start(self) -> Self:
        null = subprocess.DEVNULL
        self.process = subprocess.Popen(self.command, stdin=null, stdout=null, stderr=null)
        until(lambda: not self.port or self._listening())
        return self

    def stop(self, kill: bool = False) -> None:
        (self.process.kill if kill else self.process.terminate)()
        self.process.wait()

    def _listening(self) -> bool:
        with suppress(OSError), socket.create_connection((HOST, self.port)):
            return True
        return False

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop(kill=True)


def rtsp_server(folder: Path, certificate: Path | None = None) -> Program:
    """With a `certificate` it serves TLS too, at the `rtspsAddress` of its mediamtx.yml."""
    port = free_port()
    user = {"user": USER, "pass": PASSWORD, "permissions": [{"action": "publish"}, {"action": "read"}]}
    settings = {"rtspAddress": f"{HOST}:{port}", "rtspTransports": ["tcp", "udp"], "authInternalUsers": [user]}
    rtp = free_port() // 2 * 2
    settings |= {"rtpAddress": f"{HOST}:{rtp}", "rtcpAddress": f"{HOST}:{rtp + 1}"}
    if certificate:
        secure = free_port()
        settings |= {"rtspEncryption": "optional", "rtspTransports": ["tcp"], "rtspsAddress": f"{HOST}:{secure}"}
        settings |= {"rtspServerCert": str(certificate), "rtspServerKey": str(certificate.with_suffix(".key"))}
    others = dict.fromkeys(("rtmp", "hls", "webrtc", "srt", "api", "metrics", "pprof", "playback"), False)
    (folder / "mediamtx.yml").write_text(json.dumps({**settings, **others, "paths": {"camera": {}}}))
    return Program("mediamtx", folder / "mediamtx.yml", port=port, url=f"rtsp://{LOGIN}@{HOST}:{port}/camera")


def rtsp_camera(clip: Path, url: str) -> Program:
    """Plays a clip to a server at its own pace, again and again."""
    play = ("-re", "-stream_loop", -1, "-i", clip, "-c", "copy")
    return Program("ffmpeg", *play, "-f", "rtsp", "-rtsp_transport", "tcp", url)


def broker(folder: Path, anonymous: bool = True, more: str = "") -> Program:
    """It keeps its subscribers' messages through a restart. `more` adds lines to its config."""
    port = free_port()
    (folder / "mosquitto.conf").write_text(
        f"listener {port} {HOST}\nallow_anonymous {str(anonymous).lower()}\nuser {getpass.getuser()}\n"
        f"persistence true\npersistence_location {folder}/\nmax_queued_messages 0\n{more}"
    )
    return Program("mosquitto", "-c", folder / "mosquitto.conf", port=port, url=f"mqtt://{HOST}:{port}")


class Subscriber:
    """Collects a watcher's `events`, each once, and its `statuses`."""

    def __init__(self, port: int, topic: str = "lmsdet") -> None:
        self.events: list[dict[str, Any]] = []
        self.statuses: list[str] = []
        self.others: dict[str, bytes] = {}  # the latest of each other topic
        self._topic, subscribed = topic, []
        self._client = client = Client(CallbackAPIVersion.VERSION2, "subscriber", clean_session=False)
        client.on_message, client.on_subscribe = self._received, lambda *_: subscribed.append(True)
        client.reconnect_delay_set(1, 1)
        client.connect(HOST, port)
        client.subscribe("#", qos=1)
        client.loop_start()
        until(lambda: subscribed)

    def _received(self, _client: Any, _data: Any, message: Any) -> None:
        if message.topic == f"{self._topic}/status":
            self.statuses.append(message.payload.decode())
        elif message.topic != f"{self._topic}/events":
            self.others[message.topic] = message.payload
        elif (event := json.loads(message.payload)) not in self.events:
            self.events.append(event)

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()


def scene(
    n: int, *things: tuple[tuple[int, int, int], tuple[int, int, int, int]], size: Any = (160, 120)
) -> np.ndarray:
    """Frame `n` of grey stripes that drift, with each (colour, box) on them."""
    pixels = np.empty((size[1], size[0], 3), np.uint8)
    pixels[:] = np.where((np.arange(size[0]) + 3 * n) // 16 % 2, 150, 90)[:, None]
    for colour, (x1, y1, x2, y2) in things:
        pixels[y1:y2, x1:x2] = colour
    return pixels


def write_clip(path: Path, frames: Iterable[np.ndarray], rate: int = 10) -> Path:
    """H.264 as a camera sends it: no B-frames, and two key frames a second."""
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream("libx264", rate, {"preset": "ultrafast", "g": str(rate // 2), "threads": "1"})
        for n, pixels in enumerate(frames):
            if not n:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode(None))
    return path


def by_colour(pixels: np.ndarray) -> Detections:
    """Each red patch is a person, and each blue one a train."""
    boxes, labels = [], []
    for label, colour in enumerate(np.array((RED, BLUE))):
        for outline in cv2.findContours(cv2.inRange(pixels, colour - 70, colour + 70), cv2.RETR_EXTERNAL, 1)[0]:
            x, y, width, height = cv2.boundingRect(outline)
            boxes.append((x, y, x + width, y + height))
            labels.append(label)
    scores = np.full(len(boxes), 0.9, np.float32)
    return Detections(np.array(boxes, np.float32).reshape(-1, 4), scores, np.array(labels, int), CLASSES)
