"""One contract for every architecture."""

import keras
import numpy as np
import pytest

import lmsdet
from lmsdet.core.anchors import anchor_grid
from lmsdet.core.images import SAMPLE, read_image, to_input
from lmsdet.core.spec import ModelSpec
from lmsdet.exporters.equalisation import equalised
from lmsdet.networks.architectures import ARCHITECTURES, build_network
from lmsdet.networks.forward import forward
from lmsdet.pruning.cut import choose_kernels, rebuild

MADE_OF_OTHERS = ("lms-fast", "mobilenetv2-ssd", "mobilenet-i-ssd")  # with no block that the rest lack
SIZE = (76, 52)  # not square, and odd on most maps
PIXELS = to_input(read_image(SAMPLE).pixels, SIZE)[None].astype(np.float32).repeat(2, 0)


@pytest.fixture(scope="module", params=ARCHITECTURES)
def model(request, shapes):
    """With random weights that are all different, and that keep the signal alive to the last layer."""
    keras.utils.set_random_seed(0)
    model, rng = lmsdet.zoo.build(request.param, shapes.classes, pretrained=False, size=SIZE), np.random.default_rng(0)
    for key, weight in model.named_weights.items():
        if weight.ndim == 1 and not key.endswith("logits/bias"):
            weight.assign(weight.numpy() * rng.uniform(0.8, 1.2, weight.shape) + rng.uniform(-0.1, 0.1, weight.shape))
        elif weight.ndim == 4 and not key.endswith(("offsets/kernel", "logits/kernel")):
            inputs = np.prod(weight.shape[: 2 if weight.shape[3] == 1 else 3])
            weight.assign(rng.standard_normal(weight.shape, np.float32) * np.float32(np.sqrt(1.3 / inputs)))
    return model


def stock(model):
    """The same layers as a plain Keras model, which runs them one by one."""
    return keras.Model(model.input, model.output)


def test_outputs_match_the_anchors_and_stock_keras(model):
    outputs, expected, anchors = model(PIXELS), stock(model)(PIXELS), len(anchor_grid(model.spec.anchors))
    assert outputs["offsets"].shape == (2, anchors, 4)
    assert outputs["logits"].shape == (2, anchors, 2 + model.spec.background)
    assert np.abs(outputs["offsets"] - model(PIXELS[:, ::-1])["offsets"]).max() > 1e-3  # the image matters
    for name, values in outputs.items():
        np.testing.assert_allclose(values, expected[name], atol=1e-4)


def test_pruning_equals_zeroing_the_dropped_channels(model):
    kept = choose_kernels(model, 0.4)
    slim, zeroed = rebuild(model, kept), model.adapted()
    for name, indices in kept.items():  # silence each dropped kernel, and all that would add a constant to it
        mask = np.isin(np.arange(model.spec.widths[name]), indices).astype(np.float32)
        prefixes = (f"{name}/", f"{name}_norm/")
        for key, weight in zeroed.named_weights.items():
            if key.startswith(prefixes) and not key.endswith("variance"):
                weight.assign(weight * (mask[:, None] if name.startswith("deconv") and weight.ndim == 4 else mask))
    silence_depthwise(zeroed)
    assert slim.count_params() < 0.6 * model.count_params()
    for name, values in slim(PIXELS).items():
        np.testing.assert_allclose(values, zeroed(PIXELS)[name], atol=1e-4)


def silence_depthwise(model):
    """A depthwise layer's batch norm would turn a silent channel into a constant. Found by running it."""
    silent = {}

    def silence(layer, y):
        if isinstance(layer, keras.layers.BatchNormalization):
            conv = model.get_layer(layer.name.removesuffix("_norm"))
            if isinstance(conv, keras.layers.DepthwiseConv2D):
                alive = np.float32(~silent[id(conv.input)])
                layer.beta.assign(layer.beta * alive)
                layer.gamma.assign(layer.gamma * alive)
                y = y * alive
            silent[id(layer.output)] = np.abs(y).max((0, 1, 2)) == 0
        elif not isinstance(layer, keras.layers.Concatenate):  # a ReLU may be silent by chance, so ask its input
            inputs = [silent.get(id(tensor), False) for tensor in keras.tree.flatten(layer.input)]
            silent[id(layer.output)] = np.all(inputs, axis=0)
        return y

    forward(model, keras.ops.convert_to_tensor(PIXELS), after=silence)


def test_equalising_changes_no_output(model):
    expected = model(PIXELS)
    for name, values in equalised(model)(PIXELS).items():
        np.testing.assert_allclose(values, expected[name], atol=1e-4)


def test_random_kernels_follow_the_seed_and_spread_as_keras_s_own():
    def build():
        keras.utils.set_random_seed(3)
        return lmsdet.zoo.build("lms-fast", ["a"], pretrained=False)

    model = build()
    assert model.fingerprint() == build().fingerprint()
    conv = model.get_layer("block3_1")
    stock = keras.layers.Conv2D.from_config(conv.get_config())
    stock.build(conv.input.shape)
    assert conv.kernel.numpy().std() == pytest.approx(stock.kernel.numpy().std(), rel=0.02)


def test_a_ratio_of_zero_changes_nothing(model):
    assert lmsdet.prune_once(model, 0).fingerprint() == model.fingerprint()


def test_a_model_cut_to_the_bone_trains_saves_and_exports(model, shapes, tmp_path):
    if model.spec.architecture in MADE_OF_OTHERS:
        pytest.skip("its backbone, neck and heads are each tested in another architecture")
    slim = lmsdet.prune_once(model, 0.95)
    start = {key: weight.numpy() for key, weight in slim.named_weights.items()}
    slim.compile(keras.optimizers.SGD(1e-3), run_eagerly=True)  # one step is not worth tracing
    assert np.isfinite(slim.fit(shapes["train"], steps_per_epoch=1, batch_size=4, verbose=0).history["loss"]).all()
    moved = {key.split("/")[0] for key, weight in slim.named_weights.items() if (weight.numpy() != start[key]).any()}
    assert len(moved & set(slim.backbone_sources)) > 5  # heads whose anchors match no box get no gradient
    assert {"logits", "offsets"} <= {name.rpartition("_")[2] for name in moved}
    slim.save(tmp_path / "slim.keras")
    again = lmsdet.load(tmp_path / "slim.keras")
    assert again.fingerprint() == slim.fingerprint() and again.spec.first_widths == model.spec.widths
    few = lmsdet.Dataset(shapes.classes, {"all": list(shapes)[:4]})
    assert lmsdet.export(again, tmp_path / "slim.onnx").box_difference < 0.01
    assert lmsdet.export(again, tmp_path / "slim.tflite", int8=few).box_difference < 2


@pytest.mark.parametrize(("name", "anchors"), [("ssd300", 8732), ("mobilenet-ssd", 1917), ("lms-fast", 2100)])
def test_the_usual_number_of_anchors(name, anchors):
    side = ARCHITECTURES[name].side
    assert len(anchor_grid(build_network(ModelSpec(name, ("a",), (side, side))).spec.anchors)) == anchors


@pytest.mark.parametrize(("stride", "padding"), [(1, "same"), (2, "valid")])
def test_the_fast_depthwise_kernel_has_stock_keras_s_gradients(stride, padding):
    import tensorflow as tf

    from lmsdet.networks.tensorflow_kernels import depthwise_for_training

    layer = keras.layers.DepthwiseConv2D(5, stride, padding, use_bias=False)
    x = tf.random.stateless_normal((2, 9, 12, 8), [0, 0])
    layer.build(x.shape)
    gradients = []
    for convolve in (layer, lambda x: depthwise_for_training(layer, x, tf.convert_to_tensor(layer.kernel))):
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = tf.reduce_sum(convolve(x) ** 2)
        gradients.append(tape.gradient(loss, [x, layer.kernel.value]))
    for stock_gradient, ours in zip(*gradients, strict=True):
        np.testing.assert_allclose(ours, stock_gradient, rtol=1e-3, atol=1e-3)


def test_the_fused_batch_norm_keeps_stock_keras_s_statistics():
    """On 8 cells, an unbiased variance would be 8/7 of Keras's."""
    from lmsdet.networks.tensorflow_kernels import with_batch_statistics

    x = np.random.default_rng(0).normal(3, 5, (2, 2, 2, 4)).astype(np.float32)
    theirs, ours = (keras.layers.BatchNormalization(momentum=0.9) for _ in range(2))
    ours.build(x.shape)
    np.testing.assert_allclose(with_batch_statistics(ours, x), theirs(x, training=True), atol=1e-4)
    np.testing.assert_allclose(ours.get_weights(), theirs.get_weights(), rtol=1e-4)
