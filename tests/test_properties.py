"""What must hold for any input. The draws are seeded."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from matplotlib.path import Path as Outline
from PIL import Image

import lmsdet
from lmsdet.core import boxes as bx
from lmsdet.monitoring.geometry import crosses, direction, parse_polygon, stands_in
from lmsdet.runtime.windows import OVERLAP, default_tile, tile_windows

sides = st.integers(32, 4000)
fractions = st.integers(0, 100).map(lambda n: n / 100)
points = st.tuples(fractions, fractions)


@st.composite
def boxes_in(draw, width, height):
    x1, y1 = draw(st.integers(0, width - 1)), draw(st.integers(0, height - 1))
    return x1, y1, draw(st.integers(x1 + 1, width)), draw(st.integers(y1 + 1, height))


@given(boxes_in(2000, 2000), st.tuples(*[st.floats(8, 500)] * 4))
def test_a_box_comes_back_from_its_offsets(box, anchor):
    box, anchor = np.array(box, float), np.array(anchor)
    offsets = bx.encode(box, anchor)
    assert offsets[2] == pytest.approx(5 * np.log((box[2] - box[0]) / anchor[2]))
    np.testing.assert_allclose(bx.decode(offsets, anchor), box, atol=1e-6)


@given(st.tuples(sides, sides), st.sampled_from([(320, 320), (800, 448)]), points)
def test_tiles_stay_in_the_frame_and_hold_every_small_object_whole(frame, size, spot):
    tile = default_tile(frame, size)
    tiles = tile_windows(frame, tile)
    assume(len(tiles))
    assert len(tiles) <= 6 and (tiles >= 0).all() and (tiles[:, 2:] <= frame).all()
    small = np.multiply(tile, OVERLAP) - 2
    corner = np.multiply(spot, frame - small)
    assert ((tiles[:, :2] <= corner) & (tiles[:, 2:] >= corner + small - 1e-6)).all(1).any()


@given(st.lists(points, min_size=3, max_size=7, unique=True), boxes_in(997, 991))
def test_a_foot_point_is_in_a_zone_as_matplotlib_has_it(corners, box):
    corners.sort(key=lambda point: np.arctan2(*np.subtract(point, 0.503)))
    try:
        zone = parse_polygon(corners)
    except ValueError:
        assume(False)
    foot = (box[0] + box[2]) / 2 / 997, box[3] / 991
    verdicts = {
        Outline(zone).contains_point(np.add(foot, shift))
        for shift in 1e-4 * np.array([(1, 2), (-1, -2), (2, -1), (-2, 1)])
    }
    assume(len(verdicts) == 1)  # on an edge, each has its own rule
    assert stands_in(zone, np.float32([box]), (997, 991)).tolist() == list(verdicts)


@given(st.lists(points, min_size=4, max_size=4, unique=True))
def test_a_crossing_is_one_for_matplotlib_and_has_the_opposite_direction_back(four):
    line, step = np.array(four[:2]), np.array(four[2:])
    if not crosses(line, step):
        return
    assert Outline(line).intersects_path(Outline(step), filled=False)
    assert {direction(line, point) for point in step} in ({"up", "down"}, {"left", "right"})
    assert direction(line, step[1]) == direction(line[::-1], step[1])


names = st.text("abé猫 <&:#'\"-1", min_size=1, max_size=6).map(lambda name: " ".join(name.split())).filter(bool)


@pytest.mark.parametrize("to", ["voc", "yolo", "coco"])
@given(st.lists(st.tuples(names, boxes_in(60, 40)), min_size=1, max_size=5, unique=True))
def test_a_dataset_comes_back_from_each_format(to, objects):
    classes = list(dict.fromkeys(name for name, _ in objects))
    boxes, labels = np.float32([box for _, box in objects]), np.array([classes.index(name) for name, _ in objects])
    with tempfile.TemporaryDirectory() as folder:
        Image.new("RGB", (60, 40)).save(image := Path(folder, "a.png"))
        sample = lmsdet.Sample(image, (60, 40), boxes, labels, np.zeros(len(boxes), bool))
        lmsdet.convert(lmsdet.Dataset(classes, {"val": [sample]}), Path(folder, "out"), to)
        data = lmsdet.read_dataset(Path(folder, "out"))
    (back,) = data["val"]
    assert [data.classes[label] for label in back.labels] == [name for name, _ in objects]
    np.testing.assert_allclose(back.boxes, boxes, atol=1e-3)
