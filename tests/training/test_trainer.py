"""What `fit` and `train` share, on a network of two layers."""

import re
from dataclasses import replace

import cv2
import keras
import numpy as np
import pytest
from tiny import TINY

import lmsdet
from lmsdet.networks.architectures import ARCHITECTURES
from lmsdet.training import trainer, validation
from lmsdet.training.averaging import WeightAverage, read_weights
from lmsdet.training.batches import Batches
from lmsdet.training.recipe import default_choices, settle
from lmsdet.training.sizes import shaped_size


@pytest.fixture
def model(shapes, monkeypatch):
    monkeypatch.setitem(ARCHITECTURES, "tiny", TINY._replace(multi_scale=True))
    keras.utils.set_random_seed(0)
    return lmsdet.zoo.build("tiny", shapes.classes, pretrained=False, size=(96, 64))


def test_batches_of_several_sizes_are_traced_once(model, shapes, monkeypatch):
    traced, train_step = [], type(model).train_step

    def noting(self, batch):
        traced.append(tuple(batch[0].shape))
        return train_step(self, batch)

    monkeypatch.setattr(type(model), "train_step", noting)
    model.fit(shapes["train"], epochs=4, verbose=0)
    assert traced == [(8, None, None, 3)]


def test_validation_traces_its_loss_once_for_images_of_any_shape(model, shapes, tmp_path, monkeypatch):
    first, samples = next(iter(shapes["val"])), []
    for index, size in enumerate([(400, 100), (100, 400), (200, 200), (200, 200)]):
        path = tmp_path / f"{index}.png"
        cv2.imwrite(path, cv2.resize(cv2.imread(first.path), size))
        boxes = first.boxes * np.tile(np.divide(size, first.size, dtype=np.float32), 2)
        samples.append(replace(first, path=path, size=size, boxes=boxes))
    traced, detection_loss = [], validation.detection_loss

    def noting(spec, targets, outputs, anchors):
        traced.append(tuple(anchors.shape))
        return detection_loss(spec, targets, outputs, anchors)

    monkeypatch.setattr(validation, "detection_loss", noting)
    validation._compiled_loss.cache_clear()
    together = model.evaluate(lmsdet.Dataset(shapes.classes, {"val": samples}))["loss"]
    alone = [model.evaluate(lmsdet.Dataset(shapes.classes, {"val": [sample]}))["loss"] for sample in samples]
    assert traced == [(None, 4)]
    assert together == pytest.approx(np.mean(alone), rel=1e-4)


def test_fit_and_train_end_with_the_same_weights(model, shapes, tmp_path):
    other = model.adapted()
    logs = model.fit(shapes["train"], validation_data=shapes["val"], epochs=3, verbose=0).history
    history = lmsdet.train(other, shapes["train"], shapes["val"], tmp_path, epochs=3, verbose=0)
    assert [each["val_loss"] for each in history] == pytest.approx(logs["val_loss"], rel=1e-4)
    for ours, theirs in zip(model.get_weights(), other.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
    assert other.fingerprint() == lmsdet.load(tmp_path / "best.keras").fingerprint()
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_the_tightest_epoch_is_restored_and_stock_callbacks_save_what_was_scored(model, shapes, tmp_path, monkeypatch):
    scored, figures = [], iter([(0.5, 0.1), (0.6, 0.4), (0.9, 0.3)])

    def validate(model, dataset):
        scored.append(model.fingerprint())
        return dict(zip(("val_map", "val_map50_95"), next(figures), strict=True), val_loss=1.0)

    monkeypatch.setattr(trainer, "validate", validate)
    saver = keras.callbacks.ModelCheckpoint(tmp_path / "m.keras", "val_map", mode="max", save_best_only=True)
    model.fit(shapes["train"], validation_data=shapes["val"], epochs=3, callbacks=[saver], verbose=0)
    assert len(set(scored)) == 3 and model.fingerprint() == scored[1]
    assert lmsdet.load(tmp_path / "m.keras").fingerprint() == scored[2]


def test_the_model_ends_with_the_average_but_trains_on_from_its_last_step(model, shapes):
    steps = []
    watch = keras.callbacks.LambdaCallback(
        on_train_batch_begin=lambda batch, logs: steps.append(read_weights(model)["stem/kernel"]),
        on_train_batch_end=lambda batch, logs: steps.append(read_weights(model)["stem/kernel"]),
    )
    model.fit(shapes["train"], epochs=2, steps_per_epoch=20, callbacks=[watch], verbose=0)
    before, after = np.array(steps[::2]), np.array(steps[1::2])
    np.testing.assert_array_equal(before[20], after[19])
    shares = np.diff((np.arange(0, 41, 4) / 40) ** 16)
    kernel = read_weights(model)["stem/kernel"]
    np.testing.assert_allclose(kernel, np.tensordot(shares, after[3::4], 1), atol=1e-6)
    assert abs(kernel - after[-1]).max() > 1e-4


def test_the_average_begins_with_its_first_weights():
    average = WeightAverage(steps=3)
    average.update({"w": np.float32([2, 4])})
    assert average.weights["w"].tolist() == [2, 4]


def test_epochs_are_counted_truly_across_a_change_of_size(model, shapes, tmp_path, capsys):
    lmsdet.train(model, shapes["train"], shapes["val"], tmp_path, epochs=3, start_size=(64, 32), start_share=0.5)
    assert re.findall(r"Epoch (\S+) .*val_map50_95", capsys.readouterr().out) == ["1/3", "2/3", "3/3"]


def test_default_batches_vary_in_size_and_keep_a_square_nearly_square(model, shapes):
    recipe = settle(lmsdet.Recipe(augmentation=lmsdet.Augmentation(stretch=1)), default_choices(model, shapes))
    batches = Batches(replace(model.spec, size=(128, 128)), shapes["train"], recipe)
    sizes, ratios = set(), []
    for pixels, targets in map(batches.make, range(30)):
        sizes.add(size := pixels.shape[2:0:-1])
        boxes = targets[(targets[..., :2] > 0).all(-1) & (targets[..., 2:4] < size).all(-1)]
        ratios += ((boxes[:, 2] - boxes[:, 0]) / (boxes[:, 3] - boxes[:, 1])).tolist()
    assert sizes == {(128, 128), (96, 96), (160, 160), (160, 96), (96, 160)}
    assert len(ratios) > 100 and ratios == pytest.approx([1] * len(ratios), abs=1e-4)


def test_frames_that_a_fixed_input_squeezes_much_are_learnt_squeezed(model, shapes, monkeypatch):
    tall = model.adapted(size=(64, 128))
    assert settle(None, default_choices(tall, shapes)).augmentation.keep_shape
    monkeypatch.setattr("lmsdet.core.spec.FIXED_SIZE", [model.spec.architecture])
    recipe = settle(None, default_choices(tall, shapes))
    assert not recipe.augmentation.keep_shape and not recipe.multi_scale


def test_the_loss_at_another_size_is_that_of_a_model_of_that_size(model, shapes):
    other = model.adapted(size=(64, 128))
    pixels, targets = Batches(other.spec, shapes["train"], lmsdet.Recipe(batch_size=2)).make(0)
    outputs = other(pixels)
    expected = float(other.compute_loss(pixels, targets, outputs))
    assert float(model.compute_loss(pixels, targets, outputs)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("images", "size"),
    [
        ([(768, 576)], (384, 288)),
        ([(1242, 375), (1224, 370)], (576, 192)),
        ([(1080, 1920)], (256, 416)),
        ([(640, 640)], (320, 320)),
        ([(500, 375), (500, 375), (375, 500)], (320, 320)),
    ],
)
def test_the_input_takes_the_shape_that_the_images_share(images, size):
    assert shaped_size(images, (320, 320)) == size
