import json
import subprocess
import time

import numpy as np
import pytest
from tiny import TINY_LMSDET

import lmsdet
from lmsdet.training import run
from lmsdet.training.checkpoint import read_state

RECIPE = lmsdet.Recipe(batch_size=8, freeze="backbone")


def test_a_run_stopped_in_mid_epoch_ends_where_an_unbroken_one_does(tiny, shapes, tmp_path, monkeypatch):
    def train(folder, recipe=RECIPE):
        return lmsdet.train(tiny.adapted(), shapes["train"], shapes["val"], folder, epochs=2, recipe=recipe, verbose=0)

    def write_then_stop(path, model, average, state, write=run.write_checkpoint):
        write(path, model, average, state)
        if state["step"] == 4:
            raise KeyboardInterrupt

    train(tmp_path / "whole")
    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(run, "write_checkpoint", write_then_stop)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "broken")
    with pytest.raises(lmsdet.LmsdetError, match="differs in: batch_size"):
        train(tmp_path / "broken", lmsdet.Recipe(batch_size=4, freeze="backbone"))
    assert [logs["epoch"] for logs in train(tmp_path / "broken")] == [1, 2]
    whole, broken = (np.load(tmp_path / name / "checkpoint.npz") for name in ("whole", "broken"))
    assert whole["optimiser/iteration"] == 6
    for key in set(whole) - {"state"}:
        np.testing.assert_allclose(broken[key], whole[key], atol=1e-5, err_msg=key)


def test_a_timed_run_validates_few_of_its_short_epochs_and_its_last(tiny, shapes, tmp_path, monkeypatch, capsys):
    step = 1e-6  # seconds, which every step is then counted as; an epoch has 3
    monkeypatch.setattr("lmsdet.training.callbacks.LONGEST_STEP", step)
    monkeypatch.setattr("lmsdet.training.trainer.VALIDATION_GAP", 5 * step)
    monkeypatch.setattr("lmsdet.training.trainer.VALIDATION_GAP_SHARE", 1)
    data = shapes["train"], shapes["val"]
    history = lmsdet.train(tiny.adapted(), *data, tmp_path, minutes=17.5 * step / 60, recipe=RECIPE, verbose=2)
    assert [logs["epoch"] for logs in history] == [1, 3, 5, 6]
    assert capsys.readouterr().out.count("Epoch") == 4
    assert read_state(tmp_path / "checkpoint.npz")["step"] == 18


def test_a_folder_with_someone_else_s_model_is_left_alone(tiny, shapes, tmp_path):
    (tmp_path / "best.keras").write_text("precious")
    with pytest.raises(lmsdet.LmsdetError, match="no run to resume"):
        lmsdet.train(tiny, shapes["train"], shapes["val"], tmp_path)
    assert (tmp_path / "best.keras").read_text() == "precious"


def test_the_command_survives_a_kill_and_ends_by_the_clock(shapes_folder, tiny, tmp_path):
    arguments = ["train", shapes_folder, "--out", tmp_path, "--size", "64x48", "--start-size", "32", "--tile", "--json"]
    arguments += ["--freeze", "backbone", "--greyscale", "--zoom", "0.5", "1.5", "--keep-shape", "--night", "0.2"]
    command = [*TINY_LMSDET, *map(str, arguments), "--model", "tiny", "--weights", "random"]
    with subprocess.Popen([*command, "--epochs", "9999"]) as process:
        while not (tmp_path / "checkpoint.npz").exists():
            assert process.poll() is None
            time.sleep(0.05)
        process.kill()
    killed = read_state(tmp_path / "checkpoint.npz")
    given = {"zoom": [0.5, 1.5], "keep_shape": True, "night": 0.2}
    assert given.items() <= killed["settings"]["augmentation"].items()
    minutes = (killed["elapsed"] + 2) / 60
    done = subprocess.run([*command, "--minutes", str(minutes)], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert f"Resuming at step {killed['step']}," in done.stderr
    history = json.loads(done.stdout)["history"]
    assert history[: len(killed["history"])] == killed["history"] != history
    spec = lmsdet.load(tmp_path / "best.keras").spec
    assert (spec.size, spec.tile, spec.greyscale, spec.classes) == ((64, 48), (72, 54), True, ("disc", "square"))


def test_another_dataset_of_the_same_size_is_another_run(tiny, shapes, shapes_drawer, tmp_path):
    other = lmsdet.read_dataset(shapes_drawer(tmp_path / "other", 32, seed=1))
    lmsdet.train(tiny, shapes["train"], shapes["val"], tmp_path / "run", epochs=1, verbose=0)
    with pytest.raises(lmsdet.LmsdetError, match=r"differs in: dataset\."):
        lmsdet.train(tiny, other["train"], other["val"], tmp_path / "run", epochs=1, verbose=0)
    with pytest.raises(lmsdet.LmsdetError, match="is an input too"):
        lmsdet.prune(tmp_path / "run/best.keras", shapes["train"], shapes["val"], out=tmp_path / "run")


def test_weights_that_are_finite_but_overflow_are_never_saved(tiny, shapes, tmp_path):
    for layer in ("stem", "block"):
        tiny.get_layer(f"{layer}_norm").gamma.assign(tiny.get_layer(f"{layer}_norm").gamma * 1e6)
    with pytest.raises(lmsdet.LmsdetError, match="lower learning rate"):
        lmsdet.train(tiny, shapes["train"], shapes["val"], tmp_path, epochs=1, verbose=0)
    assert not list(tmp_path.glob("[!.]*"))
