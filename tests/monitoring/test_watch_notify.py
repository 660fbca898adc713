import base64
import json
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

import lmsdet


def test_a_webhook_gets_the_snapshot_and_a_slow_one_delays_nothing(lb, serve, visit, tmp_path):
    answer, posts = threading.Event(), []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            answer.wait(30)
            self.send_response(200)
            self.end_headers()

    with lmsdet.watch(visit, lb.by_colour, folder=tmp_path, notify=f"json://{lb.HOST}:{serve(Receiver)}") as watcher:
        events = [next(watcher) for _ in range(4)]
        answer.set()
    (post,) = posts
    assert post["title"] == "clip.mp4: person enter frame" and str(tmp_path) not in post["message"]
    assert base64.b64decode(post["attachments"][0]["base64"]) == Path(events[1]["snapshot"]).read_bytes()


def test_an_unknown_address_is_refused_unquoted(lb, visit, caplog):
    with pytest.raises(lmsdet.LmsdetError, match=r"^Address 1 of notify is none") as caught:
        lmsdet.watch(visit, lb.by_colour, notify="nosuch://hunter2")
    assert "hunter2" not in str(caught.value) + caplog.text
