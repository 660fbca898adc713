import cv2
import numpy as np
import pytest
from gpu_batches import Sampler, render
from image_store import Store, shrunk, write_store
from narrowing import narrowed

import lmsdet
from lmsdet.core.images import SAMPLE, read_image, to_input
from lmsdet.training.losses import PADDING


def test_a_rendered_batch_shows_each_object_in_its_box(shapes, tmp_path):
    write_store(tmp_path / "store", [shrunk("shapes", sample) for sample in shapes], shapes.classes)
    store, settings = Store(tmp_path / "store"), lmsdet.Augmentation(mosaic=0.5, colour=0, blank=0.25)
    windows, targets = Sampler(store, shapes.classes, 0).draw(np.arange(1.0, 33), 16, (160, 128), settings)
    checked = blank = 0
    for pixels, rows in zip(np.asarray(render(store.pixels[:], windows, (160, 128))), targets, strict=True):
        assert (pixels.std((0, 1)).max() < 5.5) == (rows[:, 4] == PADDING).all()
        blank += (rows[:, 4] == PADDING).all()
        for *box, label in rows[(rows[:, 4] == 1) & (rows[:, 2:4] - rows[:, :2] > 10).all(1)].round().astype(int):
            inside = pixels[box[1] + 2 : box[3] - 2, box[0] + 2 : box[2] - 2]
            assert shapes.classes[label] == "square" and cv2.mean(inside)[2] > 235
            checked += 1
    assert checked > 10 and blank


def test_narrowing_loses_nothing_where_channels_repeat():
    model = lmsdet.zoo.load("lms-fast", size=96)
    for key, weight in model.named_weights.items():
        if key.startswith(("block3_1/", "block3_1_norm/")):
            weight.assign(weight.numpy()[..., np.arange(96) % 24])
    images = to_input(read_image(SAMPLE).pixels, (96, 96))[None]
    narrow = narrowed(model, "block3_1", "block3_2", 24, images)
    assert np.asarray(narrow(images)["logits"]) == pytest.approx(np.asarray(model(images)["logits"]), abs=0.02)
