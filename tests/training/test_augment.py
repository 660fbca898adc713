from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from lmsdet import Augmentation, Dataset, Recipe, Sample
from lmsdet.core.boxes import iou
from lmsdet.core.spec import ModelSpec
from lmsdet.data.augment import NO_AUGMENTATION, Augmenter, ignoring, patch_window, view_through
from lmsdet.training.batches import Batches

SPEC = ModelSpec("none", ("red", "rare"), (96, 64))


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    path, pixels = tmp_path_factory.mktemp("red") / "a.jpg", np.zeros((600, 800, 3), np.uint8)
    pixels[200:400, 240:480, 0] = 255
    Image.fromarray(pixels).save(path, quality=98, subsampling=0)
    return Sample(path, (800, 600), np.float32([[240, 200, 480, 400]]), np.array([0]), np.array([False]))


@pytest.mark.parametrize(
    ("settings", "tile"),
    [({}, None), ({"patch": 1}, None), ({"mosaic": 1}, None), ({"keep_shape": True}, None), ({}, (400, 300))],
)
def test_boxes_follow_their_pixels(sample, settings, tile):
    augment = Augmenter(Augmentation(colour=0, blank=0, **settings), replace(SPEC, tile=tile), np.random.default_rng(0))
    seen = set()
    for _ in range(30):
        view = augment(sample, [sample])
        red = view.pixels[..., 0].astype(int) - view.pixels[..., 1] > 127
        y, x = np.mgrid[:64, :96][..., None] + 0.5
        x1, y1, x2, y2 = view.boxes.T
        depth = np.minimum(np.minimum(x - x1, x2 - x), np.minimum(y - y1, y2 - y)).max(-1, initial=-9)
        assert red[depth > 0.75].all()
        assert red[depth < -0.75].sum() <= 2 * 96  # a sliver too thin to keep as a box
        seen.add(view.boxes.tobytes())
    assert len(seen) > 10


@pytest.mark.parametrize("mosaic", [0, 1])
@pytest.mark.parametrize(("keep_shape", "aspect"), [(True, 240 / 200), (False, (240 / 800 * 192) / (200 / 600 * 64))])
def test_keep_shape_leaves_an_object_its_proportions(sample, keep_shape, aspect, mosaic):
    settings = Augmentation(zoom=(0.3, 0.4), stretch=1, mosaic=mosaic, keep_shape=keep_shape)
    augment = Augmenter(settings, replace(SPEC, size=(192, 64)), np.random.default_rng(0))
    boxes = np.concatenate([augment(sample, [sample]).boxes for _ in range(15)])
    assert np.median((boxes[:, 2] - boxes[:, 0]) / (boxes[:, 3] - boxes[:, 1])) == pytest.approx(aspect, rel=1e-3)


def test_night_dims_its_share_of_the_images_and_moves_no_box(sample):
    def views(night):
        augment = Augmenter(replace(NO_AUGMENTATION, night=night), SPEC, np.random.default_rng(0))
        return [augment(sample, []) for _ in range(100)]

    day, mixed = views(0)[0], views(0.3)
    assert all(np.array_equal(view.boxes, day.boxes) for view in mixed)
    dark = [view.pixels for view in mixed if not np.array_equal(view.pixels, day.pixels)]
    assert 20 <= len(dark) <= 40
    assert all(pixels.max() < 0.7 * day.pixels.max() + 25 for pixels in dark)
    assert 0 < sum(np.ptp(pixels, axis=2).max() == 0 for pixels in dark) < len(dark)


def test_a_blank_frame_has_one_colour_and_no_box(sample):
    augment = Augmenter(replace(NO_AUGMENTATION, blank=0.5), SPEC, np.random.default_rng(0))
    views = [augment(sample, []) for _ in range(200)]
    blank = np.array([view.pixels for view in views if not len(view.boxes)])
    assert 80 <= len(blank) <= 120 and blank.dtype == np.uint8
    assert all(view.pixels[..., 0].std() > 50 for view in views if len(view.boxes))
    deviations, colours = blank.std((1, 2)), blank.mean((1, 2))
    assert deviations.min() == 0 < deviations.max() < 5.5
    assert colours.max(1).min() < 2 and colours.min(1).max() > 240 and np.ptp(colours, axis=1).max() > 100


def test_a_flip_by_hand_and_a_box_mostly_out_of_sight(sample):
    view = view_through(sample, np.array([0.0, 0, 800, 600]), (80, 60), flip=True)
    np.testing.assert_allclose(view.boxes, [[32, 20, 56, 40]])
    assert view_through(sample, np.array([0.0, 0, 280, 600]), (80, 60)).labels.tolist() == [ignoring(0)]


@pytest.mark.parametrize("overlap", [0.1, 0.3])
def test_a_patch_has_its_least_overlap(sample, overlap):
    rng = np.random.default_rng(0)
    patches = [w for w in (patch_window(sample, overlap, rng) for _ in range(40)) if w.tolist() != [0, 0, 800, 600]]
    assert len(patches) > 30
    assert iou(np.array(patches), sample.boxes[0]).min() >= overlap


def test_greyscale_views_have_no_colour(sample):
    pixels = Augmenter(Augmentation(), replace(SPEC, greyscale=True), np.random.default_rng(0))(sample, []).pixels
    assert pixels.std() > 0 and (pixels == pixels[..., :1]).all()


@pytest.mark.parametrize(("balance", "rare"), [(False, {4}), (True, {7, 8})])
def test_an_epoch_shows_each_image_once_or_rare_classes_more(sample, balance, rare):
    samples = [replace(sample, labels=np.array([int(i % 16 == 0)])) for i in range(64)]  # the rare weigh 2
    recipe = Recipe(balance=balance, augmentation=Augmentation(zoom=(1, 1), blank=0))
    batches = Batches(SPEC, Dataset(SPEC.classes, {"train": samples}), recipe)
    labels = Counter(label for step in range(4) for label in batches.make(step)[1][:, 0, 4].tolist())
    assert labels[1] in rare and labels.total() == 64


def test_a_batch_depends_on_its_step_alone(sample):
    first, second = (Batches(SPEC, Dataset(("red",), {"train": [sample] * 5}), Recipe(batch_size=2)) for _ in range(2))
    earlier = [first.make(step)[0] for step in range(5)]
    np.testing.assert_array_equal(second.make(4)[0], earlier[4])
    assert (earlier[3] != earlier[4]).any()
