"""What users stored must open in every later release. Each folder of `stored/` is a format, and never changes."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import lmsdet
from lmsdet.networks.architectures import ARCHITECTURES

FORMAT_1 = Path(__file__).parent / "stored" / "1"
PIXELS = (np.indices((48, 64, 3)).sum(0) * 5 % 256).astype(np.uint8)


@pytest.mark.parametrize("name", ["best.keras", "int8.tflite"])
def test_a_model_file_gives_the_outputs_that_it_gave(name):
    offsets, logits = lmsdet.Detector(FORMAT_1 / name).engine.run(PIXELS)
    got = np.hstack([offsets.real(offsets.values), logits.real(logits.values)])
    np.testing.assert_allclose(
        got, np.load(FORMAT_1 / "outputs.npz")[name], atol=1e-3 if name == "best.keras" else 0.05
    )


def test_a_run_resumes(shapes, tmp_path):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    best = lmsdet.load(tmp_path / "best.keras")
    model = type(best)(best.spec)
    history = lmsdet.train(
        model, shapes["train"], shapes["val"], tmp_path, epochs=1, recipe=lmsdet.Recipe(freeze="backbone")
    )
    assert len(history) == 1 and model.fingerprint() == best.fingerprint()


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_weights_keep_their_names_shapes_and_order(name):
    """A `.keras` file finds its weights by the order of the layers, so a change to a builder needs a migration."""
    assert layout_hash(name) == json.loads((FORMAT_1 / "layouts.json").read_text())[name]


def layout_hash(name):
    weights = lmsdet.zoo.build(name, ["a"], pretrained=False).named_weights
    return hashlib.sha256(repr([(key, tuple(w.shape)) for key, w in weights.items()]).encode()).hexdigest()[:16]
