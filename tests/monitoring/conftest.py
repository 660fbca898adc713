import itertools
import json
import runpy
import ssl
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import cv2
import pytest

import lmsdet
from lmsdet.core.images import to_jpeg

PASSED_OVER = ("heartbeat", "enter", "leave")
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def lb():
    """The servers, scenes and stand-in detector that the benchmark uses too."""
    return SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks" / "loopback.py")))


@pytest.fixture
def needs(lb):
    def needs(*programs):
        if missing := [program for program in programs if not lb.find(program)]:
            pytest.skip(f"{', '.join(missing)} not on PATH; .ci/install-servers installs them")

    return needs


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def film(lb, tmp_path):
    """A clip at 10 frames a second, a letter a frame: `p` has a person, `t` a train, `.` neither, `0` is black."""
    things = {"p": [(lb.RED, (100, 40, 120, 90))], "t": [(lb.BLUE, (10, 60, 60, 100))], ".": [], "0": []}

    def film(script, name="clip.mp4"):
        frames = (lb.scene(n, *things[letter]) * (letter != "0") for n, letter in enumerate(script))
        return lb.write_clip(tmp_path / name, frames)

    return film


@pytest.fixture
def visit(film):
    """Somebody stands at (110, 90) of 160 x 120, from 0.5 s to 1.4 s of 4."""
    return film("." * 5 + "p" * 10 + "." * 25)


@pytest.fixture
def read_log():
    return lambda path: [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def follow(lb, stack):
    """Starts a watcher. `expect(kind)` waits for the next event of an alarm or a signal, which must be of that kind."""

    def follow(source=None, model=lb.by_colour, **settings):
        watcher, events, taken = lmsdet.watch(source, model, **settings), [], []
        collector = threading.Thread(target=lambda: [events.append(event) for event in watcher])
        collector.start()
        stack.callback(collector.join)
        stack.callback(watcher.stop)

        def expect(kind):
            taken.append(lb.until(lambda: [e for e in events if e["type"] not in PASSED_OVER][len(taken) :])[0])
            assert taken[-1]["type"] == kind, events
            return taken[-1]

        return SimpleNamespace(events=events, expect=expect, stop=watcher.stop)

    return follow


@pytest.fixture
def webcam(lb, stack, serve):
    """Motion JPEG over HTTP. Its `shows` is a letter of `film`'s, `f` for a frozen empty scene, or `-` for nothing."""
    state = SimpleNamespace(shows="p", sent=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace;boundary=frame")
            self.end_headers()
            with suppress(OSError):
                while shows := state.shows:
                    time.sleep(0.03)
                    if shows != "-":
                        state.sent += 1
                        pixels = lb.scene(state.sent * (shows != "f"), *[(lb.RED, (100, 40, 120, 90))][: shows == "p"])
                        jpeg = cv2.imencode(".jpg", pixels[..., ::-1] * (shows != "0"))[1].tobytes()
                        head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                        self.wfile.write(head.encode() + jpeg + b"\r\n")

    port = serve(Handler)
    stack.callback(setattr, state, "shows", None)
    state.url = f"http://{lb.HOST}:{port}/video"
    return state


@pytest.fixture
def certificate(needs, tmp_path):
    """Self-signed for localhost, as a camera's own is, with its key beside it."""
    needs("openssl")
    path = tmp_path / "camera.pem"
    names = "-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"
    files = "-keyout", path.with_suffix(".key"), "-out", path
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *names, *files], check=True)
    return path


@pytest.fixture
def serve(lb, stack):
    """Starts a server for a handler's class, over TLS if it is given a certificate, and gives its port."""

    def serve(handler, certificate=None, port=0):
        server = stack.enter_context(ThreadingHTTPServer((lb.HOST, port), handler))
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        stack.callback(server.shutdown)
        return server.server_port

    return serve


@pytest.fixture
def stills(lb):
    """A handler that answers each request with one new JPEG of a person."""
    numbers = itertools.count()

    class Stills(BaseHTTPRequestHandler):
        def do_GET(self):
            jpeg = to_jpeg(lb.scene(next(numbers), (lb.RED, (100, 40, 120, 90))))
            self.send_response(200)
            self.send_header("Content-Type", "image/jpeg")
            self.send_header("Content-Length", str(len(jpeg)))
            self.end_headers()
            self.wfile.write(jpeg)

    return Stills


@pytest.fixture(autouse=True)
def own_program_folder(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("programs")))
