import keras
import numpy as np
import pytest

import lmsdet
from lmsdet.exporters.bias_correction import correct_biases
from lmsdet.exporters.equalisation import equalised


def test_equalising_widens_channels_that_are_far_narrower_than_the_others():
    model, narrow = (lmsdet.zoo.load("lms-fast", size=96) for _ in range(2))
    scales = np.where(np.arange(96) % 2, 1 / 30, 1).astype(np.float32)
    for key, factor in {
        "block3_1_norm/gamma": scales, "block3_1_norm/beta": scales, "block3_2/kernel": 1 / scales[:, None],
    }.items():  # fmt: skip
        narrow.named_weights[key].assign(narrow.named_weights[key] * factor)
    spreads = [np.log(abs(equalised(each).get_layer("block3_1_norm").gamma.numpy())).std() for each in (model, narrow)]
    assert spreads[1] < spreads[0] + 0.5  # as it was given, the scales alone have a deviation of 1.7


@pytest.mark.parametrize(("layer", "shape"), [("Conv2D", (1, 1, 2, 1)), ("DepthwiseConv2D", (1, 2, 1, 1))])
def test_a_bias_makes_up_for_its_kernel_s_rounding(layer, shape):
    """In steps of 1, the weight 2.4 becomes 2. On inputs of 10 that loses 4."""
    options = {"filters": 1} if layer == "Conv2D" else {}
    conv = getattr(keras.layers, layer)(kernel_size=shape[:2], name="conv", use_bias=False, **options)
    norm = keras.layers.BatchNormalization(name="conv_norm")
    model = keras.Sequential([keras.Input((4, 4, shape[2])), conv, norm])
    conv.kernel.assign(np.reshape([127, 2.4], shape))
    correct_biases(model, {"conv": np.full(shape[2], 10, np.float32)})
    assert norm.moving_mean.numpy() == pytest.approx([-4], abs=1e-4)
