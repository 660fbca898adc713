import json
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import lmsdet
from lmsdet.core.boxes import iou
from lmsdet.core.cards import ZOO, read_card, zoo_names
from lmsdet.core.images import SAMPLE

ASTRONAUT = np.array([20.0, 15, 365, 512])


@pytest.mark.parametrize("name", zoo_names())
def test_a_zoo_model_s_card_and_files_agree(name):
    model, facts, detector = lmsdet.zoo.load(name), read_card(name).facts, lmsdet.Detector(name)
    small, full = detector(SAMPLE, 0.02), model.detect(SAMPLE, 0.02)
    assert iou(small.boxes[:3], full.boxes[0]).max() > 0.6
    assert abs(small.scores[0] - full.scores[0]) < 0.1
    assert detector.spec == model.spec and detector.spec.metadata == model.spec.metadata
    assert (facts["classes"], facts["size"]) == (list(model.spec.classes), list(model.spec.size))


@pytest.mark.parametrize("name", ["fused-ssd-pruned", "lms-dn", "lms-fast", "rail-intrusion"])
def test_a_zoo_model_that_knows_people_finds_the_astronaut_by_name_and_in_keras(name):
    detector = lmsdet.Detector(name)
    width, height = detector.spec.size  # the square image gets a margin, to be a frame of the input's shape
    frame = np.pad(np.asarray(Image.open(SAMPLE)), ((0, 0), (0, 512 * (width - height) // height), (0, 0)))
    score = read_card(name).facts["recommended_score"]
    for found in (detector(frame, score), lmsdet.zoo.load(name).detect(frame, score)):
        assert found.names[0] == "person"
        assert iou(found.boxes[0], ASTRONAUT) > 0.6


@pytest.mark.parametrize("name", ["driver-phone", "fused-ssd-pruned", "lms-dn", "lms-fast", "rail-intrusion"])
def test_a_zoo_model_finds_nothing_in_a_frame_of_one_colour(name):
    colours = [0, 4, 16, 64, 128, 235, 255, (0, 0, 255)]
    for detector in (lmsdet.Detector(name), lmsdet.Detector(lmsdet.zoo.load(name))):
        found = {colour: len(detector(np.full((480, 640, 3), colour, np.uint8))) for colour in colours}
        assert found == dict.fromkeys(colours, 0)


def test_the_zoo_keeps_within_its_48_mib():
    assert sum(file.stat().st_size for file in ZOO.glob("*/*")) <= 48 * 2**20


def test_boxes_are_in_the_pixels_of_the_image_as_given(tmp_path):
    large = Image.new("RGB", (3072, 1536), "grey")
    large.paste(Image.open(SAMPLE).resize((1536, 1536)), (1200, 0))
    large.save(tmp_path / "large.jpg")
    detector = lmsdet.Detector()
    expected = detector(SAMPLE).boxes[0] * 3 + (1200, 0, 1200, 0)
    assert iou(detector(tmp_path / "large.jpg").boxes[0], expected) > 0.8


def test_threads_and_map_give_what_single_calls_give():
    detector, pixels = lmsdet.Detector(threads=2), np.asarray(Image.open(SAMPLE))
    images = [pixels[:, ::-1], pixels[: 512 - 90], pixels[:, 60:], pixels] * 2
    expected = [detector(image, 0.2).to_list() for image in images]
    assert len({json.dumps(rows) for rows in expected}) == 4
    assert [found.to_list() for found in detector.map(images, 0.2)] == expected
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda image: detector(image, 0.2).to_list(), images)) == expected


@pytest.mark.parametrize("suffix", [".tflite", ".onnx", ".keras"])
@pytest.mark.parametrize("length", [None, 0, 5000, -2000])
def test_a_missing_or_damaged_model_file_is_named(tmp_path, suffix, length):
    """Each is the start of a sound file of its own kind."""
    path, (sound,) = tmp_path / f"model{suffix}", (Path(__file__).parents[1] / "stored/2").glob(f"*{suffix}")
    assert lmsdet.Detector(sound).classes
    if length is not None:
        path.write_bytes(sound.read_bytes()[:length])
    with pytest.raises(
        lmsdet.LmsdetError, match=f"model{suffix} {'does not exist' if length is None else 'is damaged'}"
    ):
        lmsdet.Detector(path)


def test_an_unknown_name_lists_the_known():
    with pytest.raises(lmsdet.LmsdetError, match=r"no model 'yolo'\. It has: .*lms-dn, lms-fast"):
        lmsdet.Detector("yolo")


def test_a_file_from_a_later_release_says_so(tmp_path):
    with zipfile.ZipFile(tmp_path / "later.keras", "w") as archive:
        archive.writestr("config.json", json.dumps({"config": {"spec": '{"format": 99}'}}))
    with pytest.raises(lmsdet.LmsdetError, match=r"later.keras.*format 99.*Upgrade"):
        lmsdet.load(tmp_path / "later.keras")


def test_classes_iou_and_limit():
    detector = lmsdet.Detector()
    everything = detector(SAMPLE, 0.02)
    people = detector(SAMPLE, 0.02, classes=["Person"])
    assert people.to_list() == everything[everything.names == "person"].to_list() != everything.to_list()
    assert detector(SAMPLE, 0.02, limit=3).to_list() == everything[:3].to_list()
    assert len(detector(SAMPLE, 0.02, iou=0.1)) < len(everything) < len(detector(SAMPLE, 0.02, iou=0.9))


@pytest.mark.parametrize(("options", "cause"), [
    ({"score": 40}, "from 0 to 1"), ({"iou": 50}, "from 0 to 1"), ({"limit": 0}, "1 or more"),
    ({"classes": "unicorn"}, "no class 'unicorn'. It has: aeroplane"),
])  # fmt: skip
def test_a_wrong_filter_is_refused(options, cause):
    with pytest.raises(lmsdet.LmsdetError, match=cause):
        lmsdet.Detector()(SAMPLE, **options)
