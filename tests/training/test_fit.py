import json
import subprocess
import sys
import zipfile
from dataclasses import replace

import keras
import numpy as np
import pytest

import lmsdet
from lmsdet.training.batches import Batches
from lmsdet.training.losses import detection_loss
from lmsdet.training.recipe import RecipeAdam, schedule


def test_fit_learns_a_new_set_and_logs_val_map(fitted, shapes):
    model, history = fitted
    assert len(history["loss"]) == 30 and len(history["val_map"]) == len(history["val_loss"]) == 2
    assert history["val_map"][-1] > 0.9
    best = max(history["val_map50_95"])
    assert lmsdet.evaluate(model, shapes["val"], "coco").map == pytest.approx(best, abs=0.002)
    assert model.spec.metadata.score == lmsdet.evaluate(model, shapes["val"]).recommended_score
    assert all(layer.trainable for layer in model.layers) and model.optimizer is None


def test_multibox_overfits_a_few_images(shapes):
    keras.utils.set_random_seed(0)
    few = lmsdet.Dataset(shapes.classes, {"train": list(shapes)[:4]})
    model = lmsdet.zoo.load("lms-fast", shapes.classes, (128, 96)).adapted(objective="multibox")
    before = model.evaluate(few)
    still = lmsdet.Augmentation(zoom=(1, 1), stretch=1, flip=0, colour=0)
    model.fit(few, steps_per_epoch=80, recipe=lmsdet.Recipe(batch_size=4, augmentation=still), verbose=0)
    after = model.evaluate(few)
    assert after["map"] > 0.99 > before["map"] and after["loss"] < before["loss"] / 10


def test_other_classes_keep_what_the_model_knows_of_them():
    model = lmsdet.zoo.load("lms-dn", size=96)
    other = model.adapted(["kite", "Person", "cat"])
    pixels = np.random.default_rng(0).uniform(0, 255, (2, 96, 96, 3)).astype(np.float32)
    old, new = model(pixels), other(pixels)
    known = [model.spec.classes.index(name) for name in ("person", "cat")]
    np.testing.assert_allclose(new["logits"].numpy()[..., 1:], old["logits"].numpy()[..., known], atol=1e-4)
    np.testing.assert_allclose(new["offsets"], old["offsets"], atol=1e-4)


def test_a_saved_model_trains_on_in_a_new_process_on_jax_without_tensorflow(
    fitted, shapes, shapes_folder, tmp_path, monkeypatch
):
    model = fitted[0]
    model.save(tmp_path / "m.keras")
    script = f"""
import sys
sys.modules["tensorflow"] = None
import keras, lmsdet, lmsdet.model
data, model = lmsdet.read_dataset({str(shapes_folder)!r}), lmsdet.load({str(tmp_path / "m.keras")!r})
assert keras.models.load_model({str(tmp_path / "m.keras")!r}).fingerprint() == model.fingerprint()
before, start = model.evaluate(data["val"]), model.fingerprint()
recipe = lmsdet.Recipe(multi_scale=False, freeze="backbone")  # less for JAX to compile
logs = model.fit(data["train"], validation_data=data["val"], epochs=1, recipe=recipe, verbose=0).history
print(before["loss"], logs["val_map"][0], int(start != model.fingerprint()))
"""
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    loss, val_map, changed = map(float, subprocess.check_output([sys.executable, "-c", script]).split())
    assert loss == pytest.approx(model.evaluate(shapes["val"])["loss"], rel=1e-3)
    assert changed and val_map > 0.7


def test_a_sparse_export_on_jax_is_refused_before_its_fine_tuning(shapes_folder, tmp_path, run_lmsdet):
    done = run_lmsdet(
        "export", "lms-fast", tmp_path / "m.tflite", "--int8", shapes_folder, "--sparsity", 0.5, KERAS_BACKEND="jax"
    )
    assert "Exporting needs TensorFlow" in done.stderr and "fine-tuning" not in done.stderr


def test_opening_a_model_builds_nothing_that_its_config_names(fitted, tmp_path):
    fitted[0].save(tmp_path / "good.keras")
    with zipfile.ZipFile(tmp_path / "good.keras") as good, zipfile.ZipFile(tmp_path / "odd.keras", "w") as odd:
        config = json.loads(good.read("config.json"))
        named = {"module": "builtins", "class_name": "open", "config": {"file": str(tmp_path / "ran"), "mode": "w"}}
        odd.writestr("config.json", json.dumps({**config, "module": "os", "compile_config": {"optimizer": named}}))
        odd.writestr("model.weights.h5", good.read("model.weights.h5"))
    assert lmsdet.load(tmp_path / "odd.keras").fingerprint() == fitted[0].fingerprint()
    assert not (tmp_path / "ran").exists()


def test_a_loss_that_is_not_finite_stops_the_fit_with_sound_weights(fitted, shapes):
    model = fitted[0].adapted()
    model.compile(keras.optimizers.SGD(1e30))  # the user's own optimiser is the one that runs
    with pytest.raises(lmsdet.LmsdetError, match="no longer finite"):
        model.fit(shapes["train"], batch_size=8, verbose=0)
    assert model.fingerprint() == fitted[0].fingerprint()


def test_an_image_that_is_cut_short_is_reported_once_and_left_out(fitted, shapes, tmp_path, caplog):
    model, good = fitted[0], list(shapes["val"])
    bad = replace(good[0], path=tmp_path / "cut.jpg")
    bad.path.write_bytes(good[0].path.read_bytes()[:2000])
    assert model.evaluate(lmsdet.Dataset(shapes.classes, {"val": [bad, *good]})) == model.evaluate(shapes["val"])
    _, targets = Batches(model.spec, lmsdet.Dataset(shapes.classes, {"train": [bad]}), lmsdet.Recipe()).make(0)
    assert float(detection_loss(model.spec, targets, model(np.zeros((16, 96, 128, 3))))) == 0
    assert caplog.text.count("cut.jpg is damaged") == 1


def test_fit_refuses_what_would_mislead(fitted, shapes):
    with pytest.raises(lmsdet.LmsdetError, match="no use for validation_split"):
        fitted[0].fit(shapes["train"], validation_split=0.2)
    with pytest.raises(lmsdet.LmsdetError, match="loss is built in"):
        fitted[0].compile("adam", "mse")
    with pytest.raises(TypeError, match="anchors"):
        fitted[0].adapted(anchors=())
    with pytest.raises(lmsdet.LmsdetError, match=r"no class 'disc'.*classes=data.classes"):
        fitted[0].adapted(["square"]).fit(shapes["train"])


def test_the_optimiser_by_hand():
    """Adam's first step is the rate itself. Only kernels decay, and the backbone goes at its share."""
    model = keras.Sequential([keras.Input((1,)), *(keras.layers.Dense(1, name=name) for name in ("slow", "fast"))])
    model.set_weights([np.ones_like(weight) for weight in model.get_weights()])
    optimiser = RecipeAdam(["slow"], backbone_share=0.1, kernel_decay=0.5, learning_rate=0.2)
    optimiser.build(model.trainable_variables)
    optimiser.schedule.assign(0.5)
    optimiser.apply([keras.ops.ones_like(weight) for weight in model.trainable_variables])
    np.testing.assert_allclose([weight.item() for weight in model.get_weights()], [0.985, 0.99, 0.85, 0.9], atol=1e-5)


def test_the_optimiser_s_steps_and_moments_are_stock_adam_s():
    rng, results = np.random.default_rng(0), []
    gradients = [[rng.normal(size=shape).astype(np.float32) for shape in ((3, 2), (2,))] for _ in range(5)]
    for optimiser in (RecipeAdam([], 1, 0, learning_rate=0.1), keras.optimizers.Adam(0.1)):
        model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2, kernel_initializer="ones")])
        for step in gradients:
            optimiser.apply(list(map(keras.ops.convert_to_tensor, step)), model.trainable_variables)
        results.append(np.concatenate([v.numpy() for v in model.weights + optimiser.variables[-4:]], axis=None))
    np.testing.assert_allclose(*results, rtol=1e-4)


def test_warm_up_takes_200_steps_or_a_tenth_of_a_short_run():
    assert schedule(99, 0.0) == 0.5 and schedule(5, 0.05) == pytest.approx(0.5, abs=0.01)


def test_the_rate_holds_until_the_last_quarter():
    assert [schedule(1000, progress) for progress in (0.1, 0.5, 0.75, 0.875, 1, 1.1)] == [1, 1, 1, 0.5, 0, 0]
