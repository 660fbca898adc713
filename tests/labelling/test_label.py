"""Labelling, with the zoo's lms-fast as the teacher."""

import json
import shutil

import av
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from pycocotools.coco import COCO

import lmsdet
from lmsdet import cli
from lmsdet.core.boxes import iou
from lmsdet.core.images import SAMPLE
from lmsdet.labelling.journal import JOURNAL
from lmsdet.labelling.sources import Place
from lmsdet.labelling.splits import choose_validation
from lmsdet.labelling.teacher import PipelineTeacher


def label(source, out, classes=("person",), **options):
    return lmsdet.label(source, classes, out=out, teacher="lms-fast", **options)


def astronaut(shift=0):
    return Image.fromarray(np.roll(np.asarray(Image.open(SAMPLE).resize((256, 256))), shift, axis=1))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def names(dataset):
    return sorted(sample.path.name for sample in dataset)


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    for index in range(10):
        astronaut(index).save(tmp_path / f"photos/{index}.jpg")
    return tmp_path / "photos"


@pytest.fixture
def asked(monkeypatch):
    """Grows by one for each image that the teacher sees."""
    calls, call = [], PipelineTeacher.__call__
    monkeypatch.setattr(PipelineTeacher, "__call__", lambda *arguments: calls.append(1) or call(*arguments))
    return calls


def test_the_dataset_holds_the_teacher_s_boxes_and_opens_elsewhere(photos, tmp_path):
    (photos / "0.txt").write_text("0 0.5 0.5 0.1 0.1\n")
    before, out = contents(photos), tmp_path / "out"
    data = label(photos, out, ["Person", "airplane"])
    assert contents(photos) == before
    assert data.classes == ("Person", "airplane") and names(data["val"]) == ["8.jpg", "9.jpg"]
    for sample in data:
        found = lmsdet.Detector("lms-fast")(photos / sample.path.name, 0.45)
        assert len(found[found.names == "person"]) >= 1
        np.testing.assert_allclose(sample.boxes, found[found.names == "person"].boxes, atol=0.11)
    other = COCO(out / "annotations/instances_train.json")
    assert len(other.imgs) == 8 and other.dataset["info"]["description"] == "model-labelled by lms-fast"
    assert (out / "contact-sheet.jpg").exists()
    assert CliRunner().invoke(cli.lmsdet, ["check", str(out), "--strict"]).exit_code == 0


def test_an_unsure_box_is_an_ignored_region_of_its_class(photos, tmp_path):
    sure = next(iter(label(photos / "0.jpg", tmp_path / "sure", ["cat", "person"], score=0.3, unsure=0.3)))
    label(photos / "0.jpg", tmp_path / "unsure", ["cat", "person"], score=1, unsure=0.3)
    (unsure,) = lmsdet.read_dataset(tmp_path / "unsure")
    assert len(unsure.boxes) == 0 and set(unsure.region_labels) == {1}
    np.testing.assert_array_equal(unsure.regions, sure.boxes)


def test_a_small_person_in_a_large_frame_is_found_by_tiles(tmp_path):
    frame = Image.new("RGB", (2400, 900), "white")
    frame.paste(astronaut().resize((200, 200)), (500, 100))
    frame.save(tmp_path / "wide.png")
    assert not lmsdet.Detector("lms-fast")(frame, 0.45)
    (sample,) = label(tmp_path / "wide.png", tmp_path / "out")
    assert iou(sample.boxes, np.float32([508, 106, 643, 300])).max() > 0.5


def test_a_killed_run_goes_on_where_it_was(photos, tmp_path, asked):
    label(photos, tmp_path / "whole")
    out = shutil.copytree(tmp_path / "whole", tmp_path / "killed")
    lines = (out / JOURNAL).read_text().splitlines()
    (out / JOURNAL).write_text("\n".join([*lines[:7], lines[7][:20]]))  # the settings, six images and half a line
    shutil.rmtree(out / "annotations")
    asked.clear()
    label(photos, out)
    assert len(asked) == 4
    assert contents(out / "annotations") == contents(tmp_path / "whole/annotations")


def test_a_second_run_keeps_the_user_s_corrections_and_adds_new_images(photos, tmp_path, asked):
    out = photos / "labelled"
    label(photos, out)
    file = out / "annotations/instances_train.json"
    content = json.loads(file.read_text())
    content["categories"][0]["id"] = 7
    content["annotations"] = [{"id": 1, "image_id": 1, "category_id": 7, "bbox": [1, 2, 3, 4]}]
    (out / "images" / content["images"].pop()["file_name"]).unlink()
    file.write_text(json.dumps(content))
    astronaut(20).save(photos / "new.jpg")
    asked.clear()
    samples = {sample.path.name: sample for sample in label(photos, out)}
    assert len(asked) == 1 and len(samples) == 10 and "7.jpg" not in samples
    assert samples["0.jpg"].boxes.tolist() == [[1, 2, 4, 6]] and len(samples["new.jpg"].boxes)
    with pytest.raises(lmsdet.LmsdetError, match="differs in: classes"):
        label(photos, out, ["cat"])


def test_images_of_one_name_from_a_glob_all_stay(tmp_path):
    for index, camera in enumerate(("north", "south")):
        (tmp_path / camera).mkdir()
        astronaut(30 * index).save(tmp_path / camera / "frame.jpg")
    data = label(f"{tmp_path}/*th/*.jpg", tmp_path / "out")
    assert {sample.path.read_bytes() for sample in data} == {p.read_bytes() for p in tmp_path.glob("*th/*.jpg")}


def test_a_damaged_image_is_reported_and_the_rest_are_labelled(photos, tmp_path, caplog):
    (photos / "empty.jpg").touch()
    (photos / "cut.png").write_bytes((photos / "0.jpg").read_bytes()[:700])
    data = label(photos, tmp_path / "out")
    assert len(data) == 10 and not data.problems
    assert str(photos / "empty.jpg") in caplog.text and str(photos / "cut.png") in caplog.text


def test_the_command_takes_a_video_and_validates_on_its_end(tmp_path):
    with av.open(tmp_path / "gate.mp4", "w") as video:
        stream = video.add_stream("mpeg4", 10, width=256, height=256)
        for frame in [*(av.VideoFrame.from_image(astronaut(shift)) for shift in range(40)), None]:
            video.mux(stream.encode(frame))
    arguments = ["label", tmp_path / "gate.mp4", "--out", tmp_path / "out", "--every", 2, "--teacher", "lms-fast"]
    result = CliRunner().invoke(cli.lmsdet, [*map(str, arguments), "--json"])
    assert json.loads(result.stdout)["images"] == {"train": 17, "val": 3}
    assert names(lmsdet.read_dataset(tmp_path / "out")["val"]) == [f"gate_0000{ms}.jpg" for ms in (3400, 3600, 3800)]


def test_each_video_is_split_in_runs():
    lengths = {"long": 1000, "short": 40}
    places = {f"{video}{n}": Place(video, n) for video, length in lengths.items() for n in range(length)}
    val = choose_validation(places, {name: name for name in places})
    assert [n for n in range(40) if f"short{n}" in val] == [*range(34, 40)]
    assert [n for n in range(1000) if f"long{n}" in val] == [n for n in range(1000) if n % 200 >= 170]


def test_copies_of_a_photo_stay_in_one_split():
    places = {f"{n}{copy}": Place(f"{n}{copy}", 0) for n in range(20) for copy in "ab"}
    val = choose_validation(places, {name: name[:-1] for name in places})
    assert len(val) == 6 and len({name[:-1] for name in val}) == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"classes": ["person", "unicorn"]}, r"no class 'unicorn'. It has: aeroplane, bicycle"),
        ({"source": "nowhere"}, "nowhere does not exist"),
        ({"out": "photos"}, "holds files that `lmsdet label` did not make"),
        ({"score": 0.4, "unsure": 0.6}, "unsure <= score"),
        ({"every": 2, "fps": 1}, "either every or fps"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(change, message, photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(lmsdet.LmsdetError, match=message):
        label(**{"source": "photos", "out": "out", **change})
    assert contents(tmp_path) == before
