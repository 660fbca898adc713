import gc
import json
import subprocess
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import lmsdet
from lmsdet.core.spec import Metadata
from lmsdet.monitoring.sinks.event_log import EventLog
from lmsdet.monitoring.sinks.retention import Retention, named_by_us
from lmsdet.monitoring.sinks.snapshots import Snapshots

LEFT, RIGHT = "0,0, .5,0, .5,1, 0,1", ".5,0, 1,0, 1,1, .5,1"


@pytest.fixture
def watch(lb):
    """The events of alarms, without those of each object."""

    def watch(source=None, model=lb.by_colour, **settings):
        return [event for event in lmsdet.watch(source, model, **settings) if event["type"] not in ("enter", "leave")]

    return watch


def brief(events, keys=("type", "time")):
    return [tuple(event.get(key) for key in keys) for event in events]


def test_a_visit_is_one_alarm_with_a_snapshot_and_a_clip(watch, visit, tmp_path, read_log):
    start, end = watch(visit, events=tmp_path / "out/events.jsonl")
    assert read_log(tmp_path / "out/events.jsonl")[::3] == [start, end]
    both = {"camera": "clip.mp4", "zone": "frame", "name": "person", "alarm": start["alarm"]}
    [snapshot] = (tmp_path / "out/snapshots").iterdir()
    [clip] = (tmp_path / "out/clips").iterdir()
    assert start == both | {
        "type": "start", "time": 0.8, "since": 0.5, "score": 0.9, "box": [100, 40, 120, 90], "count": 1,
        "snapshot": str(snapshot), "clip": str(clip), "id": start["id"],
    }  # fmt: skip
    assert end == both | {"type": "end", "time": 3.0, "reason": "clear", "duration": 0.9, "id": end["id"]}
    assert start["id"] != end["id"]
    assert np.abs(np.subtract(Image.open(snapshot).getpixel((110, 70)), (255, 0, 0))).max() < 40


def test_only_the_zone_that_holds_the_feet_alarms(watch, visit):
    zones = {"left": LEFT, "body": "0,0, 1,0, 1,.7, 0,.7", "feet": ".6,.72, .8,.72, .8,.8, .6,.8"}
    assert brief(watch(visit, zones=zones), ("type", "zone")) == [("start", "feet"), ("end", "feet")]


def test_the_end_of_a_file_is_not_a_clear_zone(watch, film):
    assert brief(watch(film("p..p...pppp.pp")), ("time", "reason")) == [(1.0, None), (1.3, "end_of_file")]


def test_every_frame_that_moves_is_searched_unless_fps_says_otherwise(lb, visit):
    def searched(**settings):
        shapes = []
        list(lmsdet.watch(visit, lambda pixels: shapes.append(pixels.shape) or lb.by_colour(pixels), **settings))
        return shapes.count((120, 160, 3))

    assert (searched(), searched(fps=5)) == (40, 20)


@pytest.mark.parametrize(("settings", "looks"), [({}, 2), ({"crop": False}, 1), ({"tile": True}, 2)])
def test_a_small_zone_gets_a_closer_look(lb, tmp_path, settings, looks):
    clip, shapes = lb.write_clip(tmp_path / "wide.mp4", [lb.scene(0, size=(800, 600))]), []
    detect = lambda pixels: shapes.append(pixels.shape) or lb.by_colour(pixels)  # noqa: E731
    detect.classes = lb.CLASSES
    list(lmsdet.watch(clip, detect, zones="0,0, .1,0, 0,.1", **settings))
    assert len(set(shapes)) == len(shapes) == looks


@pytest.fixture
def storing(lb):
    """A `Detector` with these stored settings, which finds what the stand-in does."""

    class StandIn(lmsdet.Detector):
        def __call__(self, pixels, *_, **__):
            return lb.by_colour(pixels)

    def storing(settings):
        detector = StandIn()
        detector.spec = replace(detector.spec, classes=lb.CLASSES, metadata=Metadata(watch=settings))
        return detector

    return storing


def test_a_model_stores_defaults_that_a_user_can_replace(watch, film, storing):
    model = storing({"classes": ["person"], "note": ["train"], "confirm": 1.0})
    clip, keys = film("t" * 15 + "p" * 15), ("type", "name", "time")
    assert brief(watch(clip, model), keys) == [("seen", "train", 1.0), ("start", "person", 2.5), ("end", "person", 2.9)]
    events = watch(clip, model, classes="TRAIN", confirm=0.2)
    assert brief(events, keys) == [("start", "train", 0.2), ("end", "train", 2.9)]


@pytest.mark.parametrize(("name", "expected"), [
    ("rail-intrusion", [("seen", "train", 0.3), ("start", "person", 1.8)]),
    ("driver-phone", [("start", "person", 2.5)]),
])  # fmt: skip
def test_the_zoo_s_models_note_a_train_and_wait_a_second_for_a_phone(watch, film, storing, name, expected):
    model = storing(lmsdet.Detector(name).spec.metadata.watch)
    assert watch(film("..", "empty.mp4"), name) == []  # it has the classes that it names
    assert brief(watch(film("t" * 15 + "p" * 15), model), ("type", "name", "time"))[:-1] == expected


def test_one_config_watches_several_cameras_each_by_its_own_rules(watch, film, tmp_path):
    film("p" * 20, "a.mp4"), film("t" * 20, "b.mp4")
    zones = {"quick": RIGHT, "slow": {"points": RIGHT, "confirm": 1.5}}
    cameras = {"a": {"source": "a.mp4", "zones": zones}, "b": {"source": "b.mp4", "classes": "train", "confirm": 1}}
    (tmp_path / "site.yaml").write_text(json.dumps({"confirm": 0.5, "cameras": cameras}))
    starts = [event for event in watch(config=tmp_path / "site.yaml") if event["type"] == "start"]
    assert sorted(brief(starts, ("camera", "zone", "time"))) == [
        ("a", "quick", 0.5),
        ("a", "slow", 1.5),
        ("b", "frame", 1),
    ]


@pytest.mark.parametrize("name", ["12:30 é.mkv", "clip.ts", "clip.h264"])
def test_time_runs_from_the_first_frame_in_any_container(watch, film, name):
    assert brief(watch(film(".....pppppp", name))) == [("start", 0.8), ("end", 1.0)]


def test_a_title_that_is_not_utf_8_does_no_harm(watch, visit, needs, tmp_path):
    needs("ffmpeg")
    titled, title = tmp_path / "titled.mkv", "title=Überweg".encode("latin-1")
    tags = ["-metadata", title, "-metadata:s:v", title]
    subprocess.run(["ffmpeg", "-nostdin", "-v", "quiet", "-i", visit, "-c", "copy", *tags, titled], check=True)
    assert title[6:] in titled.read_bytes()
    assert brief(watch(titled)) == brief(watch(visit))


def test_a_phones_video_is_turned_upright(watch, visit, needs, tmp_path):
    needs("ffmpeg")
    turned, upright, ffmpeg = tmp_path / "turned.mp4", tmp_path / "upright.mp4", ["ffmpeg", "-nostdin", "-v", "quiet"]
    if subprocess.run([*ffmpeg, "-display_rotation", "90", "-i", visit, "-c", "copy", turned]).returncode:  # before 6.0
        subprocess.run([*ffmpeg, "-i", visit, "-c", "copy", "-metadata:s:v", "rotate=90", turned], check=True)
    subprocess.run([*ffmpeg, "-i", turned, upright], check=True)
    assert watch(turned)[0]["box"] == pytest.approx(watch(upright)[0]["box"], abs=2)
    assert watch(turned)[0]["box"] != pytest.approx([100, 40, 120, 90], abs=2)


def test_a_file_on_a_web_server_is_read_whole_and_ends(watch, film, tmp_path, stack):
    film(".....pppppp", "clip.mkv")
    server = stack.enter_context(
        ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    )
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    stack.callback(server.shutdown)
    assert brief(watch(f"http://127.0.0.1:{server.server_port}/clip.mkv")) == [("start", 0.8), ("end", 1.0)]


def test_a_file_that_is_cut_short_says_so(watch, film, caplog):
    clip = film("p" * 100, "clip.avi")
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    assert watch(clip)[0]["type"] == "start"
    assert "clip.avi is cut short" in caplog.text


def test_the_annotated_video_is_h264_that_starts_with_its_index(lb, watch, tmp_path):
    frames = (lb.scene(n, *[(lb.RED, (100, 40, 120, 90))][: n >= 5]) for n in range(20))
    watch(lb.write_clip(tmp_path / "clip.mp4", frames), zones={"right": RIGHT}, video=tmp_path / "seen.mp4")
    content, player = (tmp_path / "seen.mp4").read_bytes(), cv2.VideoCapture(str(tmp_path / "seen.mp4"))
    assert content.index(b"moov") < content.index(b"avcC") < content.index(b"mdat")
    assert player.get(cv2.CAP_PROP_FPS) == pytest.approx(10)
    redness = []
    while (frame := player.read()[1]) is not None:
        redness.append(frame[98:104, 130:150, 2].mean() > frame[98:104, 130:150, 0].mean())
    assert redness == [False] * 8 + [True] * 12


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"source": "missing.mp4"}, "missing.mp4 can't be read: No such file"),
        ({"source": "noise.mp4"}, "noise.mp4 can't be read: Invalid data"),
        ({"source": "notes.txt"}, "notes.txt can't be read"),
        ({"source": "photo.jpg"}, "photo.jpg is one image"),
        ({"source": None}, "Give one source"),
        ({"zones": [(0, 0), (1.2, 0), (1, 1)]}, "outside the frame"),
        ({"classes": "person, cow"}, "no class 'cow'. Choose from: person, train"),
        ({"score": 40}, "score: Input should be less than or equal to 1"),
        ({"events": "clip.mp4"}, "clip.mp4 is already a source"),
        ({"video": "./clip.mp4"}, "clip.mp4 is already a source"),
        ({"events": "notes.txt"}, "notes.txt is not an event log"),
        ({"events": "notes.txt/events.jsonl"}, "can't be written"),
        ({"snapshots": "notes.txt"}, "can't hold snapshots"),
        ({"video": "seen.avi"}, "End its name with .mp4"),
    ],
)
def test_bad_input_fails_at_the_start_and_harms_no_file(lb, visit, tmp_path, monkeypatch, settings, message):
    monkeypatch.chdir(tmp_path)
    Path("noise.mp4").write_bytes(np.random.default_rng(0).bytes(5000))
    Path("notes.txt").write_text("Notes on the north gate.\n" * 500)
    Image.new("RGB", (32, 32)).save("photo.jpg")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(lmsdet.LmsdetError, match=message):
        lmsdet.watch(**{"source": visit, "model": lb.by_colour, **settings})
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_detector_that_fails_ends_its_alarm_as_an_error(lb, film):
    def fragile(pixels):
        if pixels.shape[0] == 120 and not pixels.any():
            raise ZeroDivisionError
        return lb.by_colour(pixels)

    events = lmsdet.watch(film("ppppp00"), fragile)
    assert [next(events).get("reason") for _ in range(4)] == [None, None, "error", "error"]
    with pytest.raises(ZeroDivisionError):
        next(events)


def test_leaving_the_loop_closes_everything(lb, film, tmp_path, read_log):
    threads = set(threading.enumerate())
    for _ in lmsdet.watch(film("p" * 300), lb.by_colour, events=tmp_path / "log", video=tmp_path / "seen.mp4"):
        break
    gc.collect()
    assert set(threading.enumerate()) <= threads
    assert brief(read_log(tmp_path / "log"), ("type",)) == [("start",), ("enter",), ("leave",), ("end",)]
    assert cv2.VideoCapture(str(tmp_path / "seen.mp4")).read()[0]


def test_a_log_is_appended_to_even_after_a_torn_line(watch, visit, tmp_path):
    (tmp_path / "log").write_text('{"type": "heartbeat", "time": 1}\n{"type": "sta')
    events = watch(visit, events=tmp_path / "log")
    lines = (tmp_path / "log").read_text().splitlines()
    assert lines[:2] == ['{"type": "heartbeat", "time": 1}', '{"type": "sta']
    assert list(map(json.loads, lines[2::3])) == events


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_stops_no_alarm_and_is_an_error_at_the_end(caplog):
    log = EventLog(Path("/dev/full"))
    log.write({"type": "start"}), log.write({"type": "end"})
    assert caplog.text.count("No space left") == 1
    with pytest.raises(lmsdet.LmsdetError, match="lacks its last 2 events"):
        log.close()


def test_snapshots_keep_under_their_cap_across_runs_and_spare_other_files(tmp_path):
    (tmp_path / "holiday.jpg").write_bytes(bytes(50_000))
    pixels = np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)
    paths = [
        Path(Snapshots(Retention(tmp_path, "images", named_by_us(".jpg"), 0.012, None)).save(pixels, f"{n:016x}"))
        for n in range(6)
    ]
    fit = 12_000 // paths[-1].stat().st_size
    assert 1 < fit < 6
    assert set(tmp_path.iterdir()) == {tmp_path / "holiday.jpg", *paths[-fit:]}
