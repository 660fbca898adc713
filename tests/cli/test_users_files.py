"""Each command, in a folder that holds a user's files under the names that it would write."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import av
import pytest
from click.testing import CliRunner
from PIL import Image

from lmsdet import cli
from lmsdet.core.images import SAMPLE


def run(line):
    return CliRunner().invoke(cli.lmsdet, line.split(), catch_exceptions=False)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, shapes_drawer, tiny):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lmsdet.cli.options.use_onednn", lambda: None)
    shapes_drawer(tmp_path / "data", 4, 0, ("person", "cat"))
    Path("in").mkdir()
    shutil.copy(SAMPLE, "in/a.jpg")
    tiny.save("tiny.keras")
    with av.open("v.mp4", "w") as video:
        stream = video.add_stream("mpeg4", 10, width=512, height=512)
        for frame in (av.VideoFrame.from_image(Image.open(SAMPLE)), None):
            video.mux(stream.encode(frame))


@pytest.mark.parametrize(("line", "theirs"), [
    ("detect in --out out", "out/a.jpg"), ("detect in --out out --save-labels voc", "out/a.jpg"),
    ("detect v.mp4 --out out", "out/v.mp4"), ("detect in --save-labels yolo", "in/a.txt"),
    ("frames v.mp4 --out out", "out/v_00000000.jpg"), ("zones v.mp4", "zones.jpg"),
    ("export lms-fast model.tflite --for frigate", "model.txt"), ("export tiny.keras out --for tftrt", "out/notes"),
    ("evaluate lms-fast data --report out --no-conditions", "out/report.html"),
    ("evaluate lms-fast data --report out --no-conditions", "out/report.json"),
    ("convert data --to yolo --out out", "out/data.yaml"),
    ("label in --teacher lms-fast --out out", "out/images/a.jpg"),
    ("average tiny.keras tiny.keras --out mean.keras", "mean.keras"), ("watch v.mp4 --events log", "log"),
    *(("train data --model tiny.keras --out out", f"out/{name}")
      for name in ("best.keras", "history.json", "curves.png")),
    *(("prune tiny.keras data --out out", f"out/{name}") for name in ("best.keras", "rounds.json", "rounds.png")),
])  # fmt: skip
def test_a_user_s_file_survives(line, theirs):
    Path(theirs).parent.mkdir(parents=True, exist_ok=True)
    Path(theirs).write_text("precious")
    result = run(line)
    assert Path(theirs).read_text() == "precious"
    assert result.exit_code == 0 or Path(theirs).parts[0] in result.stderr


@pytest.mark.parametrize("line", [
    "detect in --out out", "detect in --out out --save-labels voc", "zones v.mp4",
    "export lms-fast model.tflite --for frigate", "evaluate lms-fast data --report out --no-conditions",
])  # fmt: skip
def test_a_command_replaces_its_own_files(line):
    assert [run(line).exit_code for _ in range(2)] == [0, 0]


def test_labels_in_out_lie_beside_untouched_copies():
    run("detect in --out out --save-labels voc")
    assert sorted(map(str, Path("out").rglob("*.*"))) == ["out/a.jpg", "out/a.xml", "out/drawn/a.jpg"]
    assert Path("out/a.jpg").read_bytes() == SAMPLE.read_bytes()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_or_closed_output_is_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    with Path("/dev/full").open("w") as full, os.fdopen(writer, "w") as closed:
        for output, said in ((full, b"No space left"), (closed, b"")):
            done = subprocess.run(
                [sys.executable, "-m", "lmsdet", "detect", "in"], stdout=output, stderr=subprocess.PIPE
            )
            assert done.returncode == 1 and said in done.stderr and done.stderr.count(b"\n") <= 1


def test_native_messages_and_crashes_are_shown():
    program = "import os, lmsdet.cli as c; c.lmsdet = lambda **_: (os.write(2, b'native'), os.abort()); c.main()"
    said = subprocess.run([sys.executable, "-c", program], capture_output=True).stderr
    assert b"native" in said and b"Aborted" in said
