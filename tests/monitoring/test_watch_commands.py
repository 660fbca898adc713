import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from lmsdet.cli import lmsdet as cli
from lmsdet.monitoring.events import in_words

# The command line as it is, but for a stand-in model, and failing if it needs Keras.
WITH_STAND_IN = """
import runpy, sys
sys.modules["keras"] = sys.modules["tensorflow"] = None
from lmsdet.api import watch
from lmsdet.cli import main
start, model = watch.start, runpy.run_path(sys.argv.pop(1))["by_colour"]
watch.start = lambda config: start(config.model_copy(update={"model": model}))
main()
"""


@pytest.fixture
def run(tmp_path, stack):
    def run(*arguments, program=("-m", "lmsdet")):
        command, paths = (
            [sys.executable, *program, *map(str, arguments)],
            os.pathsep.join(map(os.path.abspath, sys.path)),
        )
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = stack.enter_context(
            subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": paths}, **pipes)
        )
        stack.callback(process.kill)
        return process

    return run


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_ends_the_open_alarm_and_closes_every_file(lb, run, webcam, tmp_path, read_log, stop):
    outputs = ("--events", "events.jsonl", "--video", "seen.mp4", "--zone", "gate=.5,0,1,0,1,1,.5,1")
    process = run("watch", webcam.url, *outputs, program=("-c", WITH_STAND_IN, lb.__file__))
    lb.until(lambda: list(tmp_path.glob("snapshots/*.jpg")))
    process.send_signal(stop)
    printed, said = process.communicate(timeout=60)
    assert (process.returncode, said) == (0, "")
    events = read_log(tmp_path / "events.jsonl")
    assert list(map(json.loads, printed.splitlines())) == events
    alarm = [(event["type"], event["zone"], event.get("reason")) for event in events if "zone" in event]
    assert alarm == [
        ("start", "gate", None),
        ("enter", "gate", None),
        ("leave", "gate", "stopped"),
        ("end", "gate", "stopped"),
    ]
    assert cv2.VideoCapture(str(tmp_path / "seen.mp4")).read()[0]


def test_the_zoos_model_watches_a_file_without_tensorflow(run, film):
    program = "import sys; sys.modules['keras'] = sys.modules['tensorflow'] = None; import lmsdet.cli as c; c.main()"
    clip = film("." * 10)
    good, bad = (run("watch", clip, "--classes", name, program=("-c", program)) for name in ("Person", "unicorn"))
    printed, said = good.communicate(timeout=60)
    assert (good.returncode, printed) == (0, "") and said.startswith("clip.mp4: 10 frames")
    printed, said = bad.communicate(timeout=60)
    assert (bad.returncode, printed) == (1, "")
    assert said.startswith("Error: clip.mp4: the model has no class 'unicorn'. Choose from: aeroplane, bicycle")


def test_help_imports_nothing_heavy(run):
    program = "import sys, lmsdet.cli.watch, lmsdet.cli.zones; print({'numpy', 'av', 'pydantic'} & set(sys.modules))"
    assert run(program=("-c", program)).communicate(timeout=60)[0] == "set()\n"


def test_zones_are_drawn_for_each_camera_in_the_folder_asked_for(visit, tmp_path):
    zones = {"gate": "0.5,0.5, 1,0.5, 1,1, 0.5,1"}
    cameras = {"../north gate": {"source": "clip.mp4", "zones": zones}, "south": {"source": "clip.mp4"}}
    (tmp_path / "site.yaml").write_text(json.dumps({"cameras": cameras}))
    arguments = ["zones", "--config", str(tmp_path / "site.yaml"), "--out", str(tmp_path / "z.png"), "--json"]
    north, south = map(json.loads, CliRunner().invoke(cli, arguments).stdout.splitlines())
    assert north == {
        "camera": "../north gate", "picture": str(tmp_path / "z-1-north-gate.png"), "size": [160, 120],
        "zones": ["gate"],
    }  # fmt: skip
    drawn, plain = (np.asarray(Image.open(facts["picture"]), int) for facts in (north, south))
    assert (drawn[100, 120] != plain[100, 120]).any() and (drawn[100, 40] == plain[100, 40]).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.mp4", "rtsp://admin:hunter2@127.0.0.1/live"], "Give one SOURCE"),
        (["a.mp4", "--zone", "a=0,0,1,0,1,1", "--zone", "a=0,0,0,1,1,1"], "same name"),
        (["a.mp4", "--zone", "0,0,640,0,640,480"], "If these are pixels"),
        (["--config", "a.yaml", "--zone", "0,0,1,0,1,1"], "each camera has its own zones"),
        (["--config", "a.yaml"], "a.yaml can't be opened"),
        (["a.png", "--out", "a.png"], "a.png is an input too"),
    ],
)
def test_a_mistake_on_the_command_line_is_one_message(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (32, 32)).save("a.png")
    result = CliRunner().invoke(cli, ["zones", *arguments])
    assert result.exit_code and message in result.stderr and "hunter2" not in result.output


def test_an_event_in_words():
    end = {"type": "end", "time": 3.04, "camera": "north", "zone": "track", "reason": "clear", "id": "0f"}
    assert in_words(end) == "     3.0 s  north  end          zone track, reason clear"


def test_after_a_kill_the_open_alarm_is_ended_and_its_recordings_play(lb, run, webcam, film, tmp_path, read_log):
    program, log = ("-c", WITH_STAND_IN, lb.__file__), tmp_path / "events.jsonl"
    process = run("watch", film("p" * 3000), "--events", log, "--video", "seen.mp4", program=program)
    lb.until(lambda: (tmp_path / "seen.mp4").exists() and (tmp_path / "seen.mp4").read_bytes().count(b"moof") > 2)
    process.kill(), process.wait()
    assert cv2.VideoCapture(str(tmp_path / "seen.mp4")).read()[0]
    for _ in range(2):
        assert run("watch", film("..", "empty.mp4"), "--events", log, program=program).wait(60) == 0
    events = read_log(log)
    assert [(event["type"], event.get("reason")) for event in events] == [
        ("start", None), ("enter", None), ("leave", "killed"), ("end", "killed"),
    ]  # fmt: skip
    assert len({event["alarm"] for event in events}) == 1 and not list(tmp_path.glob(".events*"))


def test_the_systemd_unit_is_valid_and_its_command_watches(lb, run, needs, webcam, tmp_path):
    needs("systemd-analyze")
    unit = (Path(__file__).parents[2] / "docs/examples/lmsdet.service").read_text()
    unit = unit.replace("/opt/lmsdet/.venv/bin/lmsdet", f"{sys.executable} -m lmsdet")
    (tmp_path / "lmsdet.service").write_text(unit)
    verified = subprocess.run(["systemd-analyze", "verify", tmp_path / "lmsdet.service"], capture_output=True)
    assert verified.returncode == 0 and b"lmsdet.service" not in verified.stderr
    (tmp_path / "site.yaml").write_text(json.dumps({"cameras": {"gate": {"source": webcam.url}}}))
    command = re.search(r"^ExecStart=\S+ (.*)", unit, re.MULTILINE)[1]
    process = run(program=command.replace("%d", str(tmp_path)).replace("%S/lmsdet", str(tmp_path)).split())
    lb.until(lambda: b"heartbeat" in b"".join(map(Path.read_bytes, tmp_path.glob("events.jsonl"))))
    process.terminate()
    assert process.wait(60) == 0
