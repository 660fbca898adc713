import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from drop_crowds import main as drop_crowds
from gpu_batches import Sampler, render
from image_store import Store, shrunk, write_store
from narrowing import narrowed

import lmsdet
from lmsdet.core.images import SAMPLE, read_image, to_input
from lmsdet.data.formats.voc import voc_text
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


def test_crowds_are_taken_out_of_cocos_images_only_and_only_once(tmp_path):
    small, large = [10, 10, 20, 30], [1, 1, 90, 90]
    images = {
        "000000000001": [small] * 12 + [large, small],
        "000000000002": [small] * 10 + [large],
        "000000000003": [small] * 13,
        "000000000004": [small] * 3 + [large],
        "2008_000005": [small] * 13 + [large],
    }
    (tmp_path / "Annotations").mkdir()
    for name, boxes in images.items():
        image = tmp_path / "Annotations" / f"{name}.jpg"
        cv2.imwrite(str(image), np.zeros((200, 200, 3), np.uint8))
        apart = np.array(boxes) + np.arange(len(boxes))[:, None]
        image.with_suffix(".xml").write_text(voc_text(image, (200, 200), apart, ["person"] * len(boxes)))
    outputs = [CliRunner().invoke(drop_crowds, [str(tmp_path)]).output for _ in range(2)]
    assert [output.split()[0] for output in outputs] == ["2", "0"]
    assert [len(sample.boxes) for sample in lmsdet.read_dataset(tmp_path / "Annotations")] == [13, 10, 13, 4, 14]
