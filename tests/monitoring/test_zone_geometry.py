from functools import partial

import numpy as np
import pytest
from matplotlib.path import Path

from lmsdet.monitoring.crops import crops, tiles
from lmsdet.monitoring.geometry import WHOLE_FRAME, parse_polygon, stands_in
from lmsdet.runtime.windows import search

SIZE = (640, 480)
SMALL = ((0.45, 0.45), (0.55, 0.45), (0.55, 0.5), (0.45, 0.5))  # feet from x = 288 to 352, y = 216 to 240


def test_foot_points_in_a_concave_zone_agree_with_matplotlib():
    zone = parse_polygon("0.1,0.1, 0.9,0.2, 0.5,0.5, 0.8,0.9, 0.2,0.8")
    corners = np.random.default_rng(0).uniform(0, 1, (500, 2, 2)) * SIZE
    boxes = np.hstack([corners.min(1), corners.max(1)]).astype(np.float32)
    expected = Path(zone).contains_points([((x1 + x2) / 1280, y2 / 480) for x1, _, x2, y2 in boxes])
    assert 100 < expected.sum() < 400
    np.testing.assert_array_equal(stands_in(zone, boxes, SIZE), expected)


def test_feet_on_the_frames_lower_edge_are_in_the_frame():
    assert stands_in(WHOLE_FRAME, np.array([[0, 300, 50, 480], [600, 300, 640, 480.4]]), SIZE).all()


def test_a_crop_leaves_room_for_the_body_and_stays_in_the_frame():
    rng, cropped = np.random.default_rng(1), 0
    for _ in range(200):
        points = (rng.uniform(0, 1, 2) + rng.uniform(-0.15, 0.15, (3, 2))).clip(0, 1)
        for x1, y1, x2, y2 in crops((tuple(map(tuple, points)),), SIZE):
            cropped += 1
            assert 0 <= x1 < x2 <= 640 and 0 <= y1 < y2 <= 480
            for x, y in points * SIZE:  # a person a fifth of the frame tall
                assert x1 <= max(x - 20, 0) and y1 <= max(y - 96, 0) and x2 >= min(x + 20, 640) and y2 >= y
    assert cropped > 150


def test_large_zones_get_no_crop_and_nested_ones_share_one():
    assert len(crops((WHOLE_FRAME,), SIZE)) == 0
    assert len(crops((SMALL, SMALL[:3]), SIZE)) == 1


@pytest.fixture
def find(lb):
    def short_sighted(pixels):
        found = lb.by_colour(pixels)
        return found[found.boxes[:, 3] - found.boxes[:, 1] > 0.08 * len(pixels)]

    def find(box, zones, windows=crops):
        pixels = lb.scene(0, (lb.RED, box), size=SIZE)
        return search(short_sighted, pixels, windows(zones, SIZE), 0.45, keep_cut=False).boxes.tolist()

    return find


def test_a_distant_person_is_found_in_the_crop_alone(find):
    assert find((316, 210, 324, 230), ()) == []
    assert find((316, 210, 324, 230), (SMALL,)) == [[316, 210, 324, 230]]


def test_a_person_whom_both_looks_find_counts_once(find):
    assert find((310, 160, 330, 230), (SMALL,)) == [[310, 160, 330, 230]]


@pytest.mark.parametrize("box", [[300, 200, 340, 460], [230, 150, 640, 230], [300, 0, 340, 230]])
def test_a_box_cut_by_the_crop_is_never_taken(find, box):
    assert find(box, (SMALL,)) == [box]


def test_tiles_find_a_person_once_and_whole_wherever_the_seams_fall(find):
    windows = partial(tiles, tile=(300, 240))
    for x, y in np.random.default_rng(2).integers(0, (620, 330), (40, 2)).tolist():
        for box in ([x, y, x + 10, y + 25], [x, y, x + 20, y + 150]):
            assert find(box, (WHOLE_FRAME,), windows) == [box]


def test_only_tiles_that_reach_a_zone_are_searched():
    assert tiles([((0, 0), (0.1, 0), (0, 0.1))], SIZE, (300, 240)).tolist() == [[0, 0, 300, 240]]
    assert len(tiles([WHOLE_FRAME], SIZE, SIZE)) == 0


def test_the_frames_own_edge_cuts_nothing(find):
    assert find((0, 460, 8, 480), (((0, 0.95), (0.1, 0.95), (0, 1)),)) == [[0, 460, 8, 480]]
