import json
import shutil

import pytest
from click.testing import CliRunner

import lmsdet
from lmsdet.cli import lmsdet as group
from lmsdet.core.images import SAMPLE

ZOO = ["driver-phone", "fused-ssd-pruned", "lms-dn", "lms-fast", "rail-intrusion"]


def invoke(*arguments):
    return CliRunner().invoke(group, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def folder(tmp_path):
    for name in ("a/x.jpg", "b/x.JPG", "b/x.jfif"):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SAMPLE, tmp_path / "in" / name)
    (tmp_path / "in/._x.jpg").write_text("litter")
    return tmp_path / "in"


def test_a_bad_picture_costs_only_its_own_result(folder, run_lmsdet):
    (folder / "a/bad.jpg").write_text("not a picture")
    done = run_lmsdet("detect", folder, folder / "gone.jpg", "--json")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [line["image"] for line in lines] == [str(folder / name) for name in ("a/x.jpg", "b/x.JPG", "b/x.jfif")]
    assert lines[0]["detections"] == lmsdet.Detector()(SAMPLE).to_list() != []
    bad, gone = done.stderr.splitlines()  # and no runtime's start-up noise
    assert "bad.jpg is damaged" in bad and "gone.jpg can't be opened" in gone and done.returncode == 1


def test_drawn_copies_never_clash_and_are_not_searched_again(folder):
    for _ in range(2):
        assert invoke("detect", folder, "--out", folder / "drawn").stdout.count("found") == 3
    drawn = sorted(str(path.relative_to(folder / "drawn")) for path in (folder / "drawn").rglob("*.*"))
    assert drawn == ["a/x.jpg", "b/x.JPG", "b/x.jfif"]


def test_pictures_are_never_drawn_over(folder):
    done = invoke("detect", folder, "--out", folder)
    assert done.exit_code == 2 and "would overwrite" in done.stderr
    assert (folder / "a/x.jpg").read_bytes() == SAMPLE.read_bytes()


def test_saved_labels_read_back_and_are_kept(folder):
    invoke("detect", folder / "a", "--save-labels", "voc")
    (sample,) = lmsdet.read_dataset(folder / "a")
    assert abs(sample.boxes - lmsdet.Detector()(SAMPLE).boxes).max() <= 1
    assert "has a label already" in invoke("detect", folder / "a", "--save-labels", "yolo").stderr


def test_an_empty_folder_and_an_unknown_model(tmp_path):
    empty, unknown = invoke("detect", tmp_path), invoke("detect", SAMPLE, "--model", "nope")
    assert empty.exit_code == unknown.exit_code == 1
    assert "holds no pictures" in empty.stderr
    assert unknown.stderr == f"Error: The zoo has no model 'nope'. It has: {', '.join(ZOO)}.\n"


def test_the_zoo_is_listed():
    assert [card["name"] for card in json.loads(invoke("zoo", "--json").stdout)] == ZOO
    assert "800x448" in invoke("zoo").stdout.splitlines()[-1]
