import math
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import lmsdet
from lmsdet.core.boxes import iou
from lmsdet.core.images import SAMPLE
from lmsdet.core.sizes import shaped
from lmsdet.networks.architectures import ARCHITECTURES

PIXELS = np.asarray(Image.open(SAMPLE))
WIDE = np.pad(PIXELS, ((0, 0), (700, 300), (0, 0)))
IN_WIDE = np.array([720.0, 15, 1065, 512])


@pytest.mark.parametrize(("frame", "size"), [
    ((512, 512), (320, 320)), ((640, 480), (384, 288)), ((480, 640), (288, 384)), ((1920, 1080), (416, 256)),
    ((1242, 375), (576, 192)), ((20, 20), (320, 320)), ((100_000, 1), (3840, 32)),
])  # fmt: skip
def test_the_input_of_common_frames(frame, size):
    assert shaped(frame, 320 * 320, (320, 320)) == size


@pytest.mark.parametrize("own", [(320, 320), (300, 300), (800, 448)])
def test_any_frame_costs_about_the_budget_in_about_its_shape(own):
    for ratio in np.geomspace(0.1, 10, 300):
        width, height = shaped((round(1000 * ratio), 1000), math.prod(own), own)
        assert 0.8 < width * height / math.prod(own) <= 1.2
        assert 0.7 < width / height / ratio < 1 / 0.7
        assert (width - own[0]) % 32 == (height - own[1]) % 32 == 0


@pytest.mark.parametrize("name", ["lms-fast", "lms-dn"])
def test_a_resized_model_is_the_one_that_is_built_at_that_size(name):
    model, detector = lmsdet.zoo.load(name), lmsdet.Detector(name)
    size = detector.fitter((1512, 512)).input
    built = model.adapted(size=size)
    assert size[0] > 2 * size[1] and tuple(model.spec.levels_at(size)) == built.spec.anchors
    expected = built.detect(WIDE)
    np.testing.assert_allclose(model.detect(WIDE).boxes, expected.boxes, atol=0.1)
    assert iou(detector(WIDE).boxes[0], expected.boxes[0]) > 0.85
    assert iou(expected.boxes[0], IN_WIDE) > 0.6


def test_only_the_architectures_of_a_fixed_size_have_other_maps_than_foreseen():
    for name in ("ssd300", "mobilenet-ssd"):
        specs = [lmsdet.zoo.build(name, ["a"], pretrained=False, size=size).spec for size in (300, (460, 332))]
        assert (tuple(specs[0].levels_at((460, 332))) == specs[1].anchors) == specs[0].resizable
    assert {"ssd300", "fused-ssd"} < set(ARCHITECTURES)


@pytest.mark.parametrize(("size", "shape"), [(None, (192, 544)), (224, (128, 384)), ((500, 170), (192, 512))])
def test_size_sets_the_input_and_boxes_stay_in_the_frame_s_pixels(size, shape, monkeypatch):
    detector, seen = lmsdet.Detector(size=size), []
    run = detector.engine.run
    monkeypatch.setattr(detector.engine, "run", lambda pixels: seen.append(pixels.shape[:2]) or run(pixels))
    assert iou(detector(WIDE).boxes[0], IN_WIDE) > 0.6
    assert seen == [shape]


def test_strips_specks_and_more_shapes_than_are_kept():
    detector = lmsdet.Detector(threads=1)
    first = detector(WIDE).to_list()
    for shape in [(20, 20), (1, 1), (40, 400), (400, 40), *((100, width) for width in range(20, 900, 25))]:
        assert len(detector(np.zeros((*shape, 3), np.uint8))) == 0
    assert detector(WIDE).to_list() == first != []


def test_a_file_of_format_1_stretches_as_it_learnt_unless_it_is_given_a_size():
    path = Path(__file__).parents[1] / "stored/1/int8.tflite"
    assert lmsdet.Detector(path).fitter((1000, 100)).input == (64, 48)
    larger = lmsdet.Detector(path, size=128)
    assert larger.fitter((400, 100)).input == (224, 80)
    offsets, _ = larger.engine.run(np.zeros((80, 224, 3), np.uint8))
    assert len(offsets.values) == 10 * 28 + 5 * 14 + 3 * 7


def test_a_file_for_a_host_keeps_its_one_size(tmp_path):
    lmsdet.export("lms-fast", tmp_path / "m.tflite", target="frigate")
    assert lmsdet.Detector(tmp_path / "m.tflite").fitter((1512, 512)).input == (320, 320)
    with pytest.raises(lmsdet.LmsdetError, match="320x320 only"):
        lmsdet.Detector(tmp_path / "m.tflite", size=416)
