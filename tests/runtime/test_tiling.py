from pathlib import Path

import cv2
import numpy as np
import pytest

from lmsdet.core.anchors import Level
from lmsdet.core.boxes import pairwise_iou
from lmsdet.core.spec import ModelSpec
from lmsdet.data import Dataset, Sample
from lmsdet.evaluation import score_detections
from lmsdet.evaluation.protocols.evaluation import scoring_limit
from lmsdet.runtime.decoder import Decoded
from lmsdet.runtime.pipeline import Pipeline
from lmsdet.runtime.windows import default_tile, tile_windows


class Blobs:
    """Finds each white patch that is at least `least` input pixels high, as a network misses what is too small."""

    resizable = False

    def __init__(self, least, tile=None):
        self.least = least
        self.spec = ModelSpec("none", ("blob",), (200, 200), tile=tile, anchors=(Level((1, 1), (1, 1), ((1, 1),)),))

    def run(self, pixels):
        stats = cv2.connectedComponentsWithStats((pixels[..., 0] > 127).astype(np.uint8))[2][1:]
        boxes = np.float32([(x, y, x + w, y + h) for x, y, w, h, _ in stats if h >= self.least]).reshape(-1, 4)
        return Decoded(boxes, np.full((len(boxes), 1), 0.9, np.float32))


def scene(box):
    frame = np.zeros((600, 1000, 3), np.uint8)
    frame[box[1] : box[3], box[0] : box[2]] = 255
    return frame


@pytest.mark.parametrize(("frame", "count"), [((1242, 375), 4), ((1920, 1080), 6), ((1080, 1920), 6), ((300, 200), 0)])
def test_the_grid_suits_the_frame_and_covers_it(frame, count):
    windows, seen = tile_windows(frame, default_tile(frame, (320, 320))), np.zeros(frame[::-1], bool)
    for x1, y1, x2, y2 in windows:
        seen[y1:y2, x1:x2] = True
    assert len(windows) == count
    assert seen.all() or not count


@pytest.mark.parametrize(("width", "height"), [(12, 24), (150, 28), (500, 28), (420, 380)])
def test_an_object_anywhere_is_found_once_and_whole(width, height):
    """All but the last are too small for the whole frame, and all but the first can cross a tile's overlap."""
    detect, rng = Pipeline(Blobs(least=12, tile=(300, 300))), np.random.default_rng(0)
    for _ in range(60):
        x, y = rng.integers(1001 - width), rng.integers(601 - height)
        box = np.array([x, y, x + width, y + height])
        found = detect(scene(box))
        assert len(found) == 1, box
        assert pairwise_iou(found.boxes, box[None]) > 0.75, box
        assert len(detect(scene(box), tile=False)) == (height > 100)


@pytest.mark.parametrize("shape", [(600, 1000, 3), (50, 80, 3)], ids=["large", "smaller than a tile"])
def test_an_empty_frame_gives_nothing(shape):
    assert Pipeline(Blobs(least=12))(np.zeros(shape, np.uint8), tile=True).boxes.shape == (0, 4)


@pytest.mark.parametrize("tile", [False, True])
def test_a_perfect_model_scores_100_on_1024_objects(tile):
    corners = np.stack(np.meshgrid(np.arange(32), np.arange(32)), -1).reshape(-1, 2) * 6 + 4
    boxes, frame = np.hstack([corners, corners + 4]), np.zeros((200, 200, 3), np.uint8)
    for x1, y1, x2, y2 in boxes:
        frame[y1:y2, x1:x2] = 255
    sample = Sample(Path("none"), (200, 200), np.float32(boxes), np.zeros(1024, int), np.zeros(1024, bool))
    detect = Pipeline(Blobs(least=1, tile=(100, 100)))
    found = detect(frame, tile=tile, limit=scoring_limit([sample]))
    assert len(found) == len(detect(frame, tile=tile)) == 1024 and len(detect(frame, tile=tile, limit=7)) == 7
    for protocol in ("voc07", "coco"):
        assert score_detections(Dataset(["blob"], {"val": [sample]}), [found], protocol).map > 0.99
