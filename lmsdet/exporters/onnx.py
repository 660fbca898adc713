"""ONNX files. Input: float32 RGB from 0 to 255, (1, height, width, 3)."""

import os

import keras
import onnx
import tensorflow as tf
import tf2onnx

from lmsdet.core.anchors import anchor_grid
from lmsdet.core.boxes import Tensor, decode
from lmsdet.exporters.graph import image_signature, probabilities, raw_outputs
from lmsdet.runtime.engines import SPEC_KEY

OPSET = 13  # the newest that TensorRT 8.2 reads, which is the last for a Jetson TX2


def to_onnx(model: keras.Model, decoded: bool) -> bytes:
    """Outputs: `offsets` and `logits`, at any size that the model takes.

    If `decoded`, the size is fixed, and they are `boxes` (1, A, 4) in input pixels and `scores` (1, A, C).
    """

    def run(image: Tensor) -> dict[str, Tensor]:
        offsets, logits = raw_outputs(model, image)
        if not decoded:
            return {"offsets": offsets, "logits": logits}
        return {
            "boxes": decode(offsets, anchor_grid(model.spec.anchors), keras.ops),
            "scores": probabilities(model, logits),
        }

    # Or it copies the graph, weights and all, before each of its passes: gigabytes for a VGG.
    os.environ.setdefault("TF2ONNX_CATCH_ERRORS", "FALSE")
    signature = image_signature(model, any_size=model.spec.resizable and not decoded)
    file, _ = tf2onnx.convert.from_function(tf.function(run, autograph=False), signature, OPSET)
    onnx.helper.set_model_props(file, {SPEC_KEY: model.spec.to_json()})
    return file.SerializeToString()
