import json
import shutil

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from lmsdet.cli import lmsdet


def run(*arguments):
    return CliRunner().invoke(lmsdet, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def flawed(tmp_path, put, xml):
    first = put("set/train/a.png")
    put("set/train/a.xml", xml(("cat", 1, 1, 40, 10), ("Cat", 1, 1, 2, 2)))
    put("set/val/b.xml", xml(("cat", 1, 1, 80, 20))), put("set/val/lost.xml", xml())
    shutil.copy(first, tmp_path / "set/val/b.png")
    put("set/val/cut.png", first.read_bytes()[:-60]), put("set/val/cut.xml", xml())
    return tmp_path / "set"


def test_check_finds_each_flaw(flawed, tmp_path):
    found = json.loads(run("check", flawed, "--json", "--sheet", tmp_path / "sheet.png").stdout)
    assert (found["pictures"], found["empty"]) == ({"train": 1, "val": 2}, {"train": 0, "val": 1})
    cat = {"boxes": {"train": 1, "val": 1}, "difficult": 0, "sides": [22, 30, 38], "too_small": 0}
    assert (found["classes"]["cat"], found["classes"]["Cat"]["too_small"]) == (cat, 1)
    assert found["twins"] == [["Cat", "cat"]]
    assert found["leaks"] == [{"train": [str(flawed / "train/a.png")], "val": [str(flawed / "val/b.png")]}]
    assert [problem["path"] for problem in found["problems"]] == [
        str(flawed / "val" / n) for n in ("lost.xml", "cut.png")
    ]
    assert Image.open(tmp_path / "sheet.png").width > 3 * 200


def test_check_in_words_with_a_merge(flawed):
    assert "--rename cat=Cat" in run("check", flawed).stdout
    merged = run("check", flawed, "--rename", "Cat=cat", "--strict")
    assert (merged.exit_code, "Near-duplicate" in merged.stdout, "lost.xml: has no image" in merged.stdout) == (1, 0, 1)
    assert "OLD=NEW" in run("check", flawed, "--rename", "Cat").stderr


def test_a_files_name_cannot_steer_the_terminal(flawed, put, xml):
    put("set/val/\x1b[2J.xml", xml())
    assert r"\x1b[2J.xml" in run("check", flawed).stdout


@pytest.fixture
def video(tmp_path):
    """A second at 20 frames a second. Frame n is grey at level 10 n."""
    writer = cv2.VideoWriter(str(tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 20, (64, 48))
    for number in range(20):
        writer.write(np.full((48, 64, 3), 10 * number, np.uint8))
    writer.release()
    return tmp_path / "clip.avi"


@pytest.mark.parametrize(("options", "step"), [((), 5), (("--every", 7), 7), (("--fps", 10), 2)])
def test_frames_are_sampled(video, tmp_path, options, step):
    run("frames", video, "--out", tmp_path / "out", *options)
    saved = {path.name: round(np.mean(Image.open(path)) / 10) for path in (tmp_path / "out").iterdir()}
    assert saved == {f"clip_{50 * number:08d}.jpg": number for number in range(0, 20, step)}


def test_frames_overwrite_nothing_and_lose_nothing(video, tmp_path, put):
    mine = put("out/clip_00000000.jpg", "mine")
    results = [json.loads(run("frames", video, "--out", tmp_path / "out", "--json").stdout) for _ in range(2)]
    assert [(result["written"], result["kept"]) for result in results] == [(4, 0), (0, 4)]
    assert mine.read_text() == "mine" and (tmp_path / "out/clip-2_00000000.jpg").exists()
    assert run("frames", put("notes.mp4", "words"), "--out", tmp_path / "out").exit_code == 1
