"""TFLite files in float32, float16 and full int8, with built-in ops only."""

import time
import warnings
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.tools import flatbuffer_utils

from lmsdet.core.boxes import Tensor
from lmsdet.core.images import SAMPLE, read_image, to_input
from lmsdet.exporters.bias_correction import correct_biases
from lmsdet.exporters.calibration import Calibration, range_owners
from lmsdet.exporters.graph import colour_mixing, frozen, raw_outputs
from lmsdet.runtime.litert import SPEC_TAG, LiteRTEngine

TIMED_RUNS = 21
GREY = 116  # an int8 file's input has this zero point, so that padding is ImageNet's mean brightness


def to_float(model: keras.Model, float16: bool) -> bytes:
    """Input: float32 RGB from 0 to 255."""
    converter = _converter(model, lambda image: raw_outputs(model, image))
    if float16:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.target_spec.supported_types = [tf.float16]
    return _converted(converter, model)


def to_int8(model: keras.Model, calibration: Calibration) -> bytes:
    """Input: uint8 RGB as it is. Outputs: int8."""
    model, ranges = _without_normalisation(model), calibration.ranges
    correct_biases(model, calibration.means)

    def quantised(image: Tensor) -> tuple[Tensor, Tensor]:
        def fix_range(layer: keras.Layer, y: Tensor) -> Tensor:
            if layer.name == "normalise":
                return tf.quantization.fake_quant_with_min_max_args(image, -GREY, 255 - GREY)
            return tf.quantization.fake_quant_with_min_max_args(y, *ranges[layer.name]) if layer.name in ranges else y

        return raw_outputs(model, image, fix_range)

    converter = _converter(model, quantised)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    # The converter insists on an image, though `ranges` settle the activations.
    sample = to_input(read_image(SAMPLE).pixels, model.spec.size)
    converter.representative_dataset = lambda: [[sample[None].astype(np.float32) - GREY]]
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type, converter.inference_output_type = tf.uint8, tf.int8
    return _converted(converter, model)


def uncalibrated_int8(model: keras.Model) -> bytes:
    """For measuring size and time alone, neither of which depends on the ranges."""
    return to_int8(model, Calibration(dict.fromkeys(range_owners(model), (-8.0, 8.0)), means={}))


def int8_cost(model: keras.Model) -> tuple[float, float]:
    """The MiB of its int8 file, and that file's milliseconds on one thread."""
    content = uncalibrated_int8(model)
    engine, pixels, times = LiteRTEngine(content, 1), np.zeros((*model.spec.size[::-1], 3), np.uint8), []
    for _ in range(TIMED_RUNS):
        start = time.thread_time()  # other work on the machine does not count
        engine.run(pixels)
        times.append(time.thread_time() - start)
    return len(content) / 2**20, 1000 * float(np.median(times))


def _converter(model: keras.Model, function: Callable[[Tensor], Any]) -> tf.lite.TFLiteConverter:
    return tf.lite.TFLiteConverter.from_concrete_functions([frozen(model, function)], tf.Module())


def _without_normalisation(model: keras.Model) -> keras.Model:
    """A copy whose first convolution takes RGB less `GREY`, which saves two passes over the largest tensor."""
    model = model.adapted()
    normalise, first = model.get_layer("normalise"), model.get_layer(next(iter(model.backbone_sources)))
    scale, kernel = np.array(normalise.scale), first.kernel.numpy()
    shift = np.einsum("hwio,i->o", kernel, scale * GREY + normalise.offset).astype(np.float32)
    first.kernel.assign(np.einsum("hwio,ji->hwjo", kernel, colour_mixing(model) * scale).astype(np.float32))
    if first.use_bias:
        first.bias.assign_add(shift)
    else:
        model.get_layer(f"{first.name}_norm").moving_mean.assign_sub(shift)
    return model


def _converted(converter: tf.lite.TFLiteConverter, model: keras.Model) -> bytes:
    """The file with its spec, and with plain names for its input and outputs."""
    with warnings.catch_warnings(action="ignore"):  # it warns of its own inner workings
        file = flatbuffer_utils.convert_bytearray_to_object(converter.convert())
    graph = file.subgraphs[0]
    # The converter shuffles the outputs, but their names count up.
    graph.outputs = sorted(graph.outputs, key=lambda index: graph.tensors[index].name)
    for tensor in graph.tensors:
        tensor.name = None  # the converter's are long: a tenth of a small file
    for index, name in zip([*graph.inputs, *graph.outputs], ("image", "offsets", "logits"), strict=True):
        graph.tensors[index].name = name
    file.signatureDefs = None
    file.description = SPEC_TAG + model.spec.to_json().encode()
    return bytes(flatbuffer_utils.convert_object_to_bytearray(file))
