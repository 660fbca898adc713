import keras
import numpy as np
import pytest
from click.testing import CliRunner
from tiny import TINY

import lmsdet
from lmsdet import cli
from lmsdet.networks.architectures import ARCHITECTURES
from lmsdet.training.averaging import read_weights


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setitem(ARCHITECTURES, "tiny", TINY)
    keras.utils.set_random_seed(0)
    return lmsdet.zoo.build("tiny", ["a", "b"], pretrained=False)


def scaled(model, factor, size=None):
    copy = model.adapted(size=size)
    copy.set_weights([factor * weights for weights in copy.get_weights()])
    return copy


def test_every_weight_is_the_mean_and_the_size_is_the_last_one_s(model):
    before = model.get_weights()
    mean = lmsdet.average(scaled(model, 2, size=96), scaled(model, 6), model)
    assert mean.spec == model.spec
    for first, weights, after in zip(before, mean.get_weights(), model.get_weights(), strict=True):
        np.testing.assert_allclose(weights, 3 * first, rtol=1e-6)
        np.testing.assert_array_equal(after, first)


def test_models_whose_mean_would_be_nonsense_are_refused(model):
    with pytest.raises(lmsdet.LmsdetError, match="differ in: classes"):
        lmsdet.average(model, model.adapted(["b", "a"]))
    with pytest.raises(lmsdet.LmsdetError, match="learnt apart"):
        lmsdet.average(model, lmsdet.zoo.build("tiny", ["a", "b"], pretrained=False))
    with pytest.raises(lmsdet.LmsdetError, match="two models or more"):
        lmsdet.average(model)


def test_the_command_writes_a_new_file_and_replaces_none(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("a.keras")
    scaled(model, 3).save("b.keras")
    codes = [
        CliRunner().invoke(cli.lmsdet, ["average", "a.keras", "b.keras", "--out", out]).exit_code
        for out in ("a.keras", "mean.keras")
    ]
    assert codes == [2, 0] and lmsdet.load("a.keras").fingerprint() == model.fingerprint()
    np.testing.assert_allclose(lmsdet.load("mean.keras").get_weights()[0], 2 * model.get_weights()[0], rtol=1e-6)


def test_the_mean_of_a_model_at_two_sizes_is_that_model():
    """At 300 it has a layer more, and Keras lists its layers in another order."""
    model = lmsdet.zoo.load("lms-fast")
    other = model.adapted(size=300)
    np.testing.assert_equal(read_weights(lmsdet.average(model, other)), read_weights(other))
