import base64
import json
import xml.etree.ElementTree as ET
from html.parser import HTMLParser

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import lmsdet
from lmsdet import Dataset, Detections, LmsdetError, Sample, cli
from lmsdet.core.anchors import Level
from lmsdet.core.spec import ModelSpec
from lmsdet.evaluation import score_detections
from lmsdet.evaluation.conditions import read_under
from lmsdet.runtime.decoder import Raw

ODD = "<b>$\\x$ 猫"


def cells(*places):
    return np.float32([[20 * place, 0, 20 * place + 10, 10] for place in places])


@pytest.fixture
def case(tmp_path):
    """Three cats: found twice, taken for the odd class, missed. One odd object, found faintly. A cow. A fox is seen."""
    Image.new("RGB", (200, 100), (200, 100, 50)).save(path := tmp_path / "<i>&.png")
    sample = Sample(path, (200, 100), cells(0, 1, 2, 3, 4), np.array([0, 0, 0, 1, 2]), np.zeros(5, bool))
    scores, labels = np.float32([0.9, 0.8, 0.7, 0.6, 0.3]), np.array([2, 2, 1, 0, 1])
    found = Detections(cells(0, 0, 1, 7, 3), scores, labels, ("fox", ODD, "cat"))
    return Dataset(("Cat", ODD, "cow"), {"test": [sample]}), [found]


def test_outcomes_by_hand(case):
    report = score_detections(*case)
    assert report.unscored == ("cow",)
    assert [result.ap for result in report.classes.values()] == pytest.approx([4 / 11, 1 / 2])
    assert [result.counts for result in report.classes.values()] == [(1, 1, 1, 1, 2), (0, 0, 1, 0, 1)]
    assert (report.counts.accuracy, report.counts.precision, report.counts.recall) == (1 / 5, 1 / 3, 1 / 4)
    assert (report.sweep[0.3].correct, report.sweep[0.35].correct, report.sweep[0.9].correct) == (2, 1, 1)
    assert report.recommended_score is None  # nothing is chosen on a test split
    on_val = score_detections(lmsdet.Dataset(case[0].classes, {"val": list(case[0])}), case[1])
    assert on_val.sweep[on_val.recommended_score].f1 == 1 / 2


def test_sets_that_cannot_be_scored(case):
    dataset, detections = case
    with pytest.raises(LmsdetError, match="--rename"):
        score_detections(dataset.pick("cow"), detections)
    with pytest.raises(LmsdetError, match="Car, Pedestrian and Cyclist"):
        score_detections(dataset, detections, "kitti")
    with pytest.raises(LmsdetError, match="voc07, voc12"):
        score_detections(dataset, detections, "voc")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.sources = set(), [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text.append(data)


def test_the_page_stands_alone_and_names_stay_text(case, tmp_path):
    page = Page(score_detections(*case).save(tmp_path / "out", "<script>"))
    assert not page.tags & {"b", "i", "script"} and {ODD, "<i>&.png", "<script>"} <= set(page.text)
    assert [source.partition(";")[0] for source in page.sources] == [*["data:image/svg+xml"] * 2, "data:image/jpeg"]
    for figure in page.sources[:2]:
        assert ODD in ET.fromstring(base64.b64decode(figure.partition(",")[2])).itertext()
    assert json.loads((tmp_path / "out/report.json").read_text())["classes"][ODD]["ap"] == 0.5


def test_conditions_change_the_image_as_stated(case):
    (sample,) = case[0]
    assert read_under("low light", sample).pixels.mean((0, 1)) == pytest.approx([50, 25, 12.5], abs=0.2)
    assert read_under("strong light", sample).pixels[0, 0].tolist() == [255, 220, 130]
    assert read_under("greyscale", sample).pixels[0, 0].tolist() == [124] * 3
    covered = (read_under("partial occlusion", sample).pixels == 128).all(2)
    assert [covered[:10, x : x + 10].sum() for x in range(0, 100, 20)] == [30] * 5 and covered.sum() == 150


class BrightIsLamp:
    resizable = False
    """An engine that finds one lamp, filling the image, if that is bright."""

    spec = ModelSpec("lms-fast", ("lamp",), (32, 32), anchors=(Level((1, 1), (32, 32), ((32, 32),)),))

    def run(self, pixels):
        return Raw(np.zeros((1, 4), np.float32)), Raw(np.float32([[pixels.mean() - 100]]))

    def single_threaded(self):
        return self


@pytest.fixture
def lamps(tmp_path, monkeypatch):
    monkeypatch.setattr("lmsdet.api.resolver.Resolved.engine", lambda *_: BrightIsLamp())
    (tmp_path / "classes.txt").write_text("Light")
    for name in ("train/a", "val/b", "test/c", "test/cut"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (64, 64), (200, 200, 200)).save(tmp_path / f"{name}.png")
        (tmp_path / f"{name}.txt").write_text("0 0.5 0.5 1 1")
    (tmp_path / "test/cut.png").write_bytes((tmp_path / "test/c.png").read_bytes()[:-40])
    return tmp_path


def test_evaluate_scores_all_it_is_given_and_names_what_it_could_not(lamps):
    report = lmsdet.evaluate("any", lmsdet.read_dataset(lamps, rename={"Light": "lamp"}))
    assert (report.map, report.images, report.conditions) == (1, 3, {})
    assert [problem.path.name for problem in report.problems] == ["cut.png"]


def test_the_command_picks_test_and_reports_conditions(lamps):
    arguments = ["evaluate", "any", str(lamps), "--rename", "Light=lamp"]
    result = CliRunner().invoke(cli.lmsdet, [*arguments, "--json", "--report", str(lamps / "out")])
    found = json.loads(result.stdout)
    maps = {name: each["map"] for name, each in found["synthetic_conditions"].items()}
    assert (found["split"], found["pictures"], maps["low light"], maps["strong light"]) == ("test", 1, 0, 1)
    assert "Synthetic conditions" in (lamps / "out/report.html").read_text()
    assert "mAP 100.0" in CliRunner().invoke(cli.lmsdet, [*arguments, "--split", "valid"]).stdout
