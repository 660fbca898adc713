import json
import signal
import threading
import time
import traceback
from contextlib import closing, suppress

import cv2
import pytest

import lmsdet
from lmsdet.video.addresses import parse_source
from lmsdet.video.reader import Video

QUICK = {"confirm": 0.1, "clear": 0.2, "stalled": 10, "frozen": 1, "blank": 1}


@pytest.mark.parametrize(
    ("shows", "reason", "settings"),
    [("0", "blank", {}), ("f", "frozen", {}), ("-", "stalled", {"stalled": 2}), (None, "disconnected", {})],
)
def test_a_lost_view_is_reported_and_never_clears_an_alarm(webcam, follow, shows, reason, settings):
    watcher = follow(webcam.url, **QUICK | settings)
    start = watcher.expect("start")
    webcam.shows = shows
    lost = watcher.expect("signal_lost")
    assert (lost["reason"], lost["open"]) == (reason, [start["alarm"]])
    webcam.shows = "."
    watcher.expect("signal_back")
    end = watcher.expect("end")
    assert (end["reason"], end["alarm"]) == ("clear", start["alarm"])


def test_heartbeats_tell_the_state_and_stopping_is_not_a_clear_zone(lb, webcam, follow):
    before, watcher = time.time(), follow(webcam.url, **QUICK, heartbeat=0.1)
    start = watcher.expect("start")
    assert before <= start["since"] < start["time"] <= time.time() + 0.001
    lb.until(
        lambda: any(e.get("signal") == "ok" and e["open"] == [start["alarm"]] and e["fps"] for e in watcher.events)
    )
    webcam.shows = "0"
    watcher.expect("signal_lost")
    lb.until(lambda: watcher.events[-1].get("signal") == "blank")
    watcher.stop()
    assert watcher.expect("end")["reason"] == "stopped"


def test_a_busy_detector_delays_no_signal_lost_and_then_gets_the_newest_frame(lb, webcam, follow, stack):
    release, seen = threading.Event(), []

    def busy(pixels):
        seen.append(len(lb.by_colour(pixels)))
        release.wait(60)
        return lb.by_colour(pixels)

    busy.classes = lb.CLASSES
    watcher = follow(webcam.url, busy, **QUICK, heartbeat=0.05)
    stack.callback(release.set)
    lb.until(lambda: seen)
    sent = webcam.sent
    lb.until(lambda: webcam.sent > sent + 10)
    webcam.shows = "0"
    assert watcher.expect("signal_lost")["reason"] == "blank"
    assert watcher.events[-1]["type"] == "signal_lost"  # and no heartbeat, since nothing is being searched
    release.set()
    lb.until(lambda: len(seen) > 1)
    assert seen[:2] == [1, 0]


def test_a_live_recording_plays_while_it_is_written_and_replaces_nothing(lb, webcam, follow, tmp_path):
    (tmp_path / "seen.mp4").write_bytes(b"last night")
    follow(webcam.url, video=tmp_path / "seen.mp4")
    lb.until(lambda: b"mdat" in (tmp_path / "seen-2.mp4").read_bytes())
    assert cv2.VideoCapture(str(tmp_path / "seen-2.mp4")).read()[1].shape == (120, 160, 3)
    assert (tmp_path / "seen.mp4").read_bytes() == b"last night"


@pytest.fixture
def rtsp(lb, needs, film, tmp_path, stack):
    needs("mediamtx", "ffmpeg")
    server = stack.enter_context(lb.rtsp_server(tmp_path))
    camera = stack.enter_context(lb.rtsp_camera(film("p" * 30), server.url))

    def ready():
        with suppress(lmsdet.LmsdetError), closing(Video(parse_source(server.url))):
            return True
        time.sleep(0.2)

    lb.until(ready)
    return server, camera


def test_rtsp_over_udp(rtsp, follow):
    assert follow(rtsp[0].url, transport="UDP").expect("start")


def test_rtsp_outages_are_each_reported_with_no_password(lb, rtsp, follow, caplog):
    (server, camera), watcher = rtsp, follow(rtsp[0].url)
    start = watcher.expect("start")
    assert start["camera"] == f"127.0.0.1:{server.port}"
    for _ in range(2):
        server.stop(kill=True), camera.stop(kill=True)
        assert watcher.expect("signal_lost")["reason"] == "disconnected"
        server.start(), camera.start()
        watcher.expect("signal_back")
    camera.process.send_signal(signal.SIGSTOP)
    assert watcher.expect("signal_lost")["reason"] == "stalled"
    camera.process.send_signal(signal.SIGCONT)
    watcher.expect("signal_back")
    watcher.stop()
    assert watcher.expect("end")["alarm"] == start["alarm"]
    assert "Trying again" in caplog.text
    assert "s3cr" not in caplog.text + json.dumps(watcher.events)


def test_a_wrong_rtsp_address_fails_at_the_start_with_no_password(lb, rtsp):
    server = rtsp[0]
    mistakes = {
        "401 Unauthorized": server.url.replace("pw@", "wrong@"),
        "400 Bad Request": server.url + "2",
    }
    for cause, address in mistakes.items():
        with pytest.raises(lmsdet.LmsdetError, match=rf"rtsp://127.0.0.1:\d+ can't be read: .*{cause}") as caught:
            lmsdet.watch(address, lb.by_colour)
        assert "s3cr" not in "".join(traceback.format_exception(caught.value))


def test_stream_follows_a_live_camera_until_it_is_closed(webcam):
    results = lmsdet.Detector().stream(webcam.url)
    found = [next(results) for _ in range(3)]
    results.close()
    assert [each.frame for each in found] == [0, 1, 2] and 0 == found[0].time < found[1].time < found[2].time
    assert found[0].image.shape == (120, 160, 3)


@pytest.mark.parametrize("path", ["snapshot.jpg", "cgi-bin/image?channel=1"])
def test_a_camera_that_is_down_at_the_start_is_lost_while_others_work(
    lb, webcam, serve, stills, follow, tmp_path, path
):
    port = lb.free_port()
    cameras = {"up": {"source": webcam.url}, "down": {"source": f"http://{lb.HOST}:{port}/{path}"}}
    (tmp_path / "site.yaml").write_text(json.dumps({"cameras": cameras}))
    watcher = follow(config=tmp_path / "site.yaml")
    assert watcher.expect("signal_lost")["camera"] == "down"
    assert watcher.expect("start")["camera"] == "up"
    serve(stills, port=port)
    assert watcher.expect("signal_back")["camera"] == "down"
    assert watcher.expect("start")["camera"] == "down"  # which takes three images, each by a request of its own


def test_a_certificate_is_checked(lb, serve, stills, certificate, follow, monkeypatch):
    port = serve(stills, certificate)
    with pytest.raises(lmsdet.LmsdetError, match=r"certificate is not trusted \(self.signed.*`ca`"):
        lmsdet.watch(f"https://localhost:{port}/a.jpg", lb.by_colour)
    assert follow(f"https://{lb.HOST}:{port}/a.jpg", ca=certificate).expect("start")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))  # as one of the system's
    assert follow(f"https://localhost:{port}/a.jpg").expect("start")
    with pytest.raises(lmsdet.LmsdetError, match="mismatch"):
        lmsdet.watch(f"https://{lb.HOST}:{port}/a.jpg", lb.by_colour)


def test_rtsp_over_tls(lb, needs, film, certificate, stack, follow, tmp_path, monkeypatch):
    needs("mediamtx", "ffmpeg")
    server = stack.enter_context(lb.rtsp_server(tmp_path, certificate))
    stack.enter_context(lb.rtsp_camera(film("p" * 30), server.url))
    port = json.loads((tmp_path / "mediamtx.yml").read_text())["rtspsAddress"].partition(":")[2]
    address = f"rtsps://{lb.LOGIN}@{lb.HOST}:{port}/camera"
    watcher = follow(address, ca=certificate)
    lb.until(lambda: "start" in [event["type"] for event in watcher.events])
    monkeypatch.setattr("lmsdet.video.tls.check_certificate", lambda *_: None)  # FFmpeg must refuse it too
    with pytest.raises(lmsdet.LmsdetError):
        Video(parse_source(address))


def test_a_usb_camera_is_asked_for_its_mode_and_needs_linux(lb, monkeypatch):
    asked = []

    def no_camera(address, **how):
        asked.append(how["options"])
        raise FileNotFoundError

    monkeypatch.setattr("av.open", no_camera)
    with lmsdet.watch(63, lb.by_colour, capture_size="1280x720", capture_fps=15, mjpeg=True) as events:
        assert next(events)["type"] == "signal_lost"
    assert asked[0] == {"video_size": "1280x720", "framerate": "15", "input_format": "mjpeg"}
    monkeypatch.setattr("sys.platform", "darwin")
    with pytest.raises(lmsdet.LmsdetError, match="Linux only"):
        lmsdet.watch(63, lb.by_colour)


def test_a_live_recording_is_cut_into_parts_and_the_oldest_go(lb, webcam, follow, tmp_path):
    (tmp_path / "seen.mp4").write_text("not a recording")
    follow(webcam.url, video=tmp_path / "seen.mp4", video_mb=0.02)
    lb.until(lambda: (tmp_path / "seen-3.mp4").exists())
    lb.until(lambda: not (tmp_path / "seen-2.mp4").exists())
    assert (tmp_path / "seen.mp4").read_text() == "not a recording"
