import keras
import numpy as np
import pytest

import lmsdet
from lmsdet.networks import imagenet
from lmsdet.networks.blocks import Builder, Source


def test_a_3_x_3_depthwise_kernel_becomes_the_middle_of_its_half_of_a_5_x_5():
    b, x = Builder({}, None), keras.Input((8, 8, 2))
    model = keras.Model(x, b.depthwise(x, "wide", 5, source=Source("dw", "bn", start=2)))
    kernel = np.arange(36, dtype=np.float32).reshape(4, 1, 3, 3)
    norm = {
        f"bn.{key}": np.arange(4.0) + 10 * i for i, key in enumerate(("weight", "bias", "running_mean", "running_var"))
    }
    imagenet.load_backbone(model, b.sources, {"dw.weight": kernel, **norm})
    np.testing.assert_array_equal(model.get_layer("wide").kernel[:, :, 1, 0], np.pad(kernel[3, 0], 1))
    layer = model.get_layer("wide_norm")
    assert [float(w[0]) for w in (layer.gamma, layer.beta, layer.moving_mean, layer.moving_variance)] == [2, 12, 22, 32]


def test_vgg_s_dense_layers_are_thinned_as_in_ssd():
    b, x = Builder({}, None), keras.Input((8, 8, 3))
    y = b.biased(b.biased(x, "fc6", 2, 3, Source("fc1", every=4)), "fc7", 2, 1, Source("fc2", every=4))
    rng, model = np.random.default_rng(0), keras.Model(x, y)
    weights = {"fc1.weight": rng.random((8, 3, 7, 7)), "fc2.weight": rng.random((8, 8, 1, 1))}
    imagenet.load_backbone(model, b.sources, weights | {"fc1.bias": np.arange(8.0), "fc2.bias": np.arange(8.0)})
    assert float(model.get_layer("fc6").kernel[1, 2, 0, 1]) == pytest.approx(weights["fc1.weight"][4, 0, 3, 6])
    assert float(model.get_layer("fc7").kernel[0, 0, 1, 0]) == pytest.approx(weights["fc2.weight"][0, 4, 0, 0])
    assert model.get_layer("fc7").bias.numpy().tolist() == [0, 4]


def test_without_a_connection_the_message_offers_the_zoo(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(lmsdet.LmsdetError, match="start from a zoo model"):
        imagenet.download("timm/not-in-any-cache", "main")
