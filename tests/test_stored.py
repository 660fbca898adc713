"""What users stored must open in every later release. Each folder of `stored/` is a format, and never changes."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import lmsdet
from lmsdet.networks.architectures import ARCHITECTURES

STORED = Path(__file__).parent / "stored"
MODELS = [f"{path.parent.name}/{name}" for path in sorted(STORED.glob("*/outputs.npz")) for name in np.load(path)]
PIXELS = (np.indices((48, 64, 3)).sum(0) * 5 % 256).astype(np.uint8)


def outputs_of(path):
    offsets, logits = lmsdet.Detector(path).engine.run(PIXELS)
    return np.hstack([offsets.real(offsets.values), logits.real(logits.values)])


@pytest.mark.parametrize("name", MODELS)
def test_a_model_file_gives_the_outputs_that_it_gave(name):
    path = STORED / name
    expected = np.load(path.with_name("outputs.npz"))[path.name]
    np.testing.assert_allclose(outputs_of(path), expected, atol=0.05 if "int8" in name else 1e-3)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_file_keeps_its_way_of_use(name):
    spec = lmsdet.Detector(STORED / name).spec
    expected = (False, None, {}) if name.startswith("1/") else (True, 0.3, {"classes": ["disc"], "confirm": 2})
    assert (spec.keep_shape, spec.metadata.score, spec.metadata.watch) == expected


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_run_goes_on_from_its_checkpoint(shapes, tmp_path, version):
    shutil.copytree(STORED / version, tmp_path, dirs_exist_ok=True)
    before = dict(np.load(tmp_path / "checkpoint.npz"))
    stored = json.loads(before["state"].item())
    best = lmsdet.load(tmp_path / "best.keras")
    untrained = type(best)(best.spec)
    with pytest.MonkeyPatch.context() as patch:  # another release of the JPEG encoder draws files of other lengths
        patch.setattr(lmsdet.Dataset, "fingerprint", lambda _: "")
        history = lmsdet.train(
            untrained, shapes["train"], shapes["val"], tmp_path, epochs=2, recipe=lmsdet.Recipe(freeze="backbone")
        )
    after = np.load(tmp_path / "checkpoint.npz")
    assert [logs["epoch"] for logs in history] == [1, 2] and history[0]["loss"] == stored["history"][0]["loss"]
    assert after["optimiser/iteration"] == 2 * before["optimiser/iteration"] > 0
    np.testing.assert_array_equal(after["stem/kernel"], before["stem/kernel"])  # which is frozen
    assert 0 < abs(after["pyramid8/kernel"] - before["pyramid8/kernel"]).max() < 0.05


def test_a_setting_that_is_new_since_a_run_began_does_not_stop_it():
    from lmsdet.core.claims import check_same_run

    stored = {"seed": 0, "augmentation": {"flip": 0.5}}
    check_same_run(Path(), stored, {"seed": 0, "new": 1, "augmentation": {"flip": 0.5, "new": 1}})
    with pytest.raises(lmsdet.LmsdetError, match="differs in: augmentation"):
        check_same_run(Path(), stored, {"seed": 0, "augmentation": {"flip": 0}})


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_weights_keep_their_names_shapes_and_order(name):
    """A `.keras` file finds its weights by the order of the layers, so a change to a builder needs a migration."""
    layouts = [json.loads(path.read_text()) for path in STORED.glob("*/layouts.json")]
    assert {layout[name] for layout in layouts if name in layout} == {layout_hash(name)}


def layout_hash(name):
    weights = lmsdet.zoo.build(name, ["a"], pretrained=False).named_weights
    return hashlib.sha256(repr([(key, tuple(w.shape)) for key, w in weights.items()]).encode()).hexdigest()[:16]
