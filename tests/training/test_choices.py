from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import lmsdet
from lmsdet import cli
from lmsdet.core.images import SAMPLE
from lmsdet.core.spec import ModelSpec
from lmsdet.training.choices import choose_epochs, choose_input, suit_input

SPEC = ModelSpec("lms-fast", ("a", "b"), (320, 320))


def dataset(frames, sides, labels=None):
    boxes = np.float32([[0, 0, side, side] for side in sides])
    labels = np.array(labels or [0] * len(sides))
    samples = [lmsdet.Sample(Path("none"), frame, boxes, labels, np.zeros(len(sides), bool)) for frame in frames]
    return lmsdet.Dataset(SPEC.classes, {"train": samples})


@pytest.mark.parametrize(("frames", "sides", "size", "tiled"), [
    ([(640, 480)], [100], (384, 288), False),
    ([(640, 480), (480, 640)], [100], (320, 320), False),
    ([(1000, 1000)], [40], (448, 448), False),  # 12.8 pixels at 320, and 18 at twice the area
    ([(1000, 1000)], [20], (640, 640), False),
    ([(4000, 4000)], [20], (640, 640), True),
    ([(320, 320)], [4], (320, 320), False),  # more pixels than the image has would show no more
])  # fmt: skip
def test_the_input_suits_the_images_and_the_boxes(frames, sides, size, tiled):
    chosen, tile = choose_input(SPEC, dataset(frames, sides))
    assert (chosen, tile is not None) == (size, tiled)


def test_a_rare_class_of_small_objects_counts_as_much_as_a_common_one():
    sides = [40] + [300] * 50
    assert choose_input(SPEC, dataset([(1000, 1000)], sides))[0] == (320, 320)
    assert choose_input(SPEC, dataset([(1000, 1000)], sides, [1] + [0] * 50))[0] == (448, 448)


def test_the_length_suits_the_number_of_images():
    assert [choose_epochs(images, 0) for images in (10, 200, 2000, 20_000, 10**6)] == [100, 50, 20, 10, 3]


def test_a_size_that_was_given_stays_and_is_warned_of(capsys, caplog):
    data = dataset([(4000, 3000)], [20])
    given, left_open = lmsdet.zoo.load("lms-fast", size=320), lmsdet.zoo.load("lms-fast", classes=["a"])
    suit_input(given, data, 1)
    assert given.spec.size == (320, 320) and "100% of the boxes are under 8 pixels" in caplog.text
    suit_input(left_open, data, 1)
    assert left_open.spec.anchors == given.adapted(size=(736, 576)).spec.anchors and left_open.spec.tile
    assert "736x576, on each image and on 6 tiles" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["lms-fast", "lms-dn"])
def test_an_extended_model_detects_as_before_at_any_size(name):
    model, frame = lmsdet.zoo.load(name, size=160), np.pad(np.asarray(Image.open(SAMPLE)), ((0, 0), (0, 700), (0, 0)))
    extended = model.extended(["disc", "Cat"]).extended(["square"])
    assert extended.spec.classes[-2:] == ("disc", "square") and extended.spec.classes[7] == "Cat"
    for each in ("person", "cat"):
        before, after = (one.detect(frame, 0.002, classes=[each], limit=3) for one in (model, extended))
        np.testing.assert_allclose(after.scores, before.scores, atol=1e-5)
        assert len(before) or each == "cat"


def test_keep_classes_learns_the_new_and_leaves_the_old_as_they_were(shapes_folder, shapes, tmp_path, monkeypatch):
    monkeypatch.setattr("lmsdet.cli.options.use_onednn", lambda: None)
    arguments = ["train", str(shapes_folder), "--size", "128x96", "--no-multi-scale", "--out", str(tmp_path)]
    short = ["--epochs", "5", "--batch-size", "4"]
    CliRunner().invoke(cli.lmsdet, [*arguments, *short, "--keep-classes"], catch_exceptions=False)
    model, start = lmsdet.load(tmp_path / "best.keras"), lmsdet.zoo.load("lms-fast", size=(128, 96))
    assert lmsdet.evaluate(model, shapes["val"]).map > 0.8
    found = model.detect(SAMPLE, 0.05, classes=start.spec.classes)
    assert found.to_list() == start.detect(SAMPLE, 0.05).to_list() != []
    assert (
        "will no longer find aeroplane, bicycle, bird and 17 more" in CliRunner().invoke(cli.lmsdet, arguments).stderr
    )
