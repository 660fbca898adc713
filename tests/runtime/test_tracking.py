import numpy as np

from lmsdet import Detections
from lmsdet.core.images import LoadedImage
from lmsdet.runtime.appearance import colours_in
from lmsdet.runtime.tracking import Tracker

RED, BLUE = (200, 40, 40), (40, 40, 200)


def ids_over_time(frames, rate=10, colours=()):
    """A frame is rows of (left edge, confidence, label), each a box of 20 x 50. `colours` paint them, by confidence."""
    tracker = Tracker(0.5)
    result = []
    for number, rows in enumerate(frames):
        left, scores, labels = np.float32(rows).reshape(-1, 3).T
        boxes = np.column_stack([left, 0 * left, left + 20, 0 * left + 50])
        pixels = np.zeros((50, 400, 3), np.uint8)
        for edge, score, _ in rows if colours else ():
            pixels[:, edge : edge + 20] = colours[score]
        found = Detections(boxes, scores, labels.astype(int), ("a", "b"))
        result.append(tracker.update(found, LoadedImage(pixels, (400, 50)), number / rate).ids.tolist())
    return result


def test_a_weak_detection_continues_a_track_and_starts_none():
    assert ids_over_time([[(0, 0.3, 0)], [(0, 0.6, 0)], [(2, 0.3, 0)], [(4, 0.2, 0)]]) == [[], [1], [1], []]


def test_two_who_pass_each_other_keep_their_ids_though_one_is_hidden():
    frames = [[(5 * n, 0.9, 0), (200 - 5 * n, 0.8, 0)][: 1 if 17 < n < 23 else 2] for n in range(40)]
    assert {tuple(ids) for ids in ids_over_time(frames)} == {(1, 2), (1,)}


def test_a_track_keeps_its_class_and_is_forgotten_after_three_seconds():
    there = [[(0, 0.9, 0)]] * 5
    assert ids_over_time([*there, [(0, 0.9, 1)]])[-1] == [2]
    assert [ids_over_time(there + [[]] * gap + there)[-1] for gap in (25, 35)] == [[1], [2]]


def test_a_box_between_two_tracks_goes_to_the_one_of_its_colour():
    def id_between(score):
        frames = [[(0, 0.9, 0), (16, 0.8, 0)]] * 5 + [[(8, score, 0)]]
        return ids_over_time(frames, colours={0.9: RED, 0.8: BLUE})[-1]

    assert [id_between(0.9), id_between(0.8)] == [[1], [2]]


def test_one_who_strayed_while_hidden_is_known_by_colour_but_not_from_afar():
    def id_on_return(left, score):
        frames = [[(0, 0.9, 0)]] * 5 + [[]] * 20 + [[(left, score, 0)]]
        return ids_over_time(frames, colours={0.9: RED, 0.8: BLUE})[-1]

    assert [id_on_return(50, 0.9), id_on_return(50, 0.8), id_on_return(150, 0.9)] == [[1], [2], [2]]


def test_a_change_of_light_ends_no_track():
    frames = [[(0, 0.9, 0)]] * 5 + [[(0, 0.8, 0)]]
    assert ids_over_time(frames, colours={0.9: RED, 0.8: BLUE})[-1] == [1]


def test_colours_are_read_from_a_reduced_image_at_the_place_of_the_box():
    pixels = np.zeros((40, 60, 3), np.uint8)
    pixels[10:20, 30:40], pixels[20:30, 30:40] = (112, 48, 48), (48, 48, 48)
    (colours,) = colours_in(LoadedImage(pixels, (120, 80)), np.float32([[60, 20, 80, 60]]))
    # With the offset of 16, the levels are 128 and 64.
    upper, lower = np.log(2) * np.array([[19 / 3, 3, 0], [6, 0, 0]])
    assert np.allclose(colours.reshape(4, 3), [upper, upper, lower, lower], atol=1e-4)
