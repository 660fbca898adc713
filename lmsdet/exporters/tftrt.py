"""Convert a SavedModel from lmsdet with TF-TRT: python3 tftrt.py SOURCE TARGET [FP32|FP16|INT8]

This file also runs alone, on a Jetson's own Python 3.6 and TensorFlow 2.4 to 2.17. Run it on the GPU that
will use the result.
"""

import argparse
import inspect
import shutil
from pathlib import Path

import numpy as np
import tensorflow as tf

EXTRAS = "assets.extra"
IMAGES = "calibration.npy"
PRECISIONS = ("FP32", "FP16", "INT8")


def available() -> bool:
    """Whether this TensorFlow was built with TensorRT, and has a GPU for it."""
    return bool(tf.sysconfig.get_build_info().get("is_tensorrt_build") and tf.config.list_physical_devices("GPU"))


def convert(source: Path, target: Path, precision: str) -> None:
    from tensorflow.python.compiler.tensorrt import trt_convert as trt

    settings = {"precision_mode": precision, "use_calibration": precision == "INT8"}
    if "precision_mode" not in inspect.signature(trt.TrtGraphConverterV2.__init__).parameters:  # before 2.8
        settings = {"conversion_params": trt.TrtConversionParams(**settings)}
    converter = trt.TrtGraphConverterV2(input_saved_model_dir=str(source), **settings)
    if precision == "INT8":
        images = np.load(str(source / EXTRAS / IMAGES))
        converter.convert(calibration_input_fn=lambda: ((tf.constant(p[None], tf.float32),) for p in images))
    else:
        converter.convert()
    shape = tf.saved_model.load(str(source)).signatures["serving_default"].inputs[0].shape
    converter.build(input_fn=lambda: iter([(tf.zeros(shape),)]))
    converter.save(str(target))
    shutil.copytree(str(source / EXTRAS), str(target / EXTRAS), ignore=shutil.ignore_patterns(IMAGES))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("precision", type=str.upper, choices=PRECISIONS, nargs="?", default="FP16")
    given = parser.parse_args()
    if given.target.exists():
        parser.error(f"{given.target} exists. Choose a new folder.")
    if given.precision == "INT8" and not (given.source / EXTRAS / IMAGES).exists():
        parser.error(f"{given.source} holds no calibration images. Export it again with --int8 DATA.")
    if not tf.config.list_physical_devices("GPU"):
        parser.error("TensorFlow sees no GPU. Run this on the Jetson, with NVIDIA's own TensorFlow.")
    convert(given.source, given.target, given.precision)


if __name__ == "__main__":
    main()
