import keras
import numpy as np
import pytest
import tensorflow as tf
from tiny import TINY

import lmsdet
from lmsdet.networks.architectures import ARCHITECTURES


@pytest.fixture
def model(monkeypatch, shapes):
    monkeypatch.setitem(ARCHITECTURES, "tiny", TINY)
    keras.utils.set_random_seed(0)
    return lmsdet.zoo.build("tiny", shapes.classes, pretrained=False, size=(128, 96))


@pytest.fixture(scope="module")
def arrays(shapes):
    images = np.stack([sample.read().pixels for sample in shapes["train"]])
    return images, np.float32([np.column_stack([sample.boxes, sample.labels]) for sample in shapes["train"]])


class Pairs(keras.utils.PyDataset):
    def __init__(self, images, targets):
        super().__init__()
        self.batches = list(zip(np.split(images, 3), np.split(targets, 3), strict=True))

    def __len__(self):
        return 3

    def __getitem__(self, index):
        return self.batches[index]


FORMS = {
    "arrays": lambda images, targets: {"x": images, "y": targets, "batch_size": 8},
    "lists": lambda images, targets: {"x": images, "y": [[], *targets[1:].tolist()], "batch_size": 8},
    "tf.data": lambda images, targets: {"x": tf.data.Dataset.from_tensor_slices((images, targets)).batch(8)},
    "PyDataset": lambda images, targets: {"x": Pairs(images, targets)},
}


@pytest.mark.parametrize("form", FORMS)
def test_fit_learns_from_the_batches_that_keras_reads(model, arrays, shapes, form):
    before = model.evaluate(shapes["val"])
    history = model.fit(**FORMS[form](*arrays), epochs=25, validation_data=arrays, validation_freq=25, verbose=0)
    after = model.evaluate(shapes["val"])
    assert after["loss"] < before["loss"] / 2 and after["map"] > before["map"] + 0.1
    assert len(history.history["val_loss"]) == 1 and model.optimizer is None


def test_padding_may_stand_anywhere_among_the_targets(model, arrays):
    images, targets = arrays
    model.compile("adam")
    padded = np.pad(targets, ((0, 0), (3, 0), (0, 0)), constant_values=-1)
    assert model.evaluate(images, padded, verbose=0) == pytest.approx(model.evaluate(images, targets, verbose=0))


@pytest.mark.parametrize(
    "spoil", [lambda t: t[..., :4], lambda t: np.add(t, [0, 0, 0, 0, 1]), lambda t: t / [128, 96, 128, 96, 1]]
)
def test_targets_of_another_form_are_refused(model, arrays, spoil):
    with pytest.raises(lmsdet.LmsdetError, match="x1, y1, x2, y2 in its pixels"):
        model.fit(arrays[0], spoil(arrays[1]))


def test_a_recipe_that_would_do_nothing_is_refused(model, arrays, shapes):
    with pytest.raises(lmsdet.LmsdetError, match="recipe's balance would do nothing"):
        model.fit(*arrays, recipe=lmsdet.Recipe(balance=True))
    model.compile("adam")
    with pytest.raises(lmsdet.LmsdetError, match="recipe's learning_rate would do nothing"):
        model.fit(shapes["train"], recipe=lmsdet.Recipe(learning_rate=0.1))


def test_a_path_is_a_dataset_and_its_splits_keep_their_parts(model, shapes, shapes_folder):
    steps = []
    counter = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: steps.append(batch))
    logs = model.fit(str(shapes_folder), epochs=1, batch_size=8, callbacks=[counter], verbose=0).history
    assert len(steps) == 3
    assert logs["val_loss"] == [pytest.approx(model.evaluate(shapes["val"])["loss"])]
    assert lmsdet.evaluate(model, shapes_folder).images == 8


def test_predict_on_a_dataset_gives_each_image_s_detections(model, shapes):
    found = model.predict(shapes["val"][:3], score=0.001, limit=5)
    assert [each.to_list() for each in found] == [
        model.detect(s.path, 0.001, limit=5).to_list() for s in shapes["val"][:3]
    ]
    assert all(len(each) == 5 for each in found)
