import ast
import importlib.util
import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

import lmsdet
from lmsdet.core.images import SAMPLE, read_image, to_grey, to_input
from lmsdet.core.spec import ModelSpec
from lmsdet.exporters import frigate, tflite, tftrt
from lmsdet.exporters.calibration import _Tally
from lmsdet.exporters.stock_op import with_stock_op

CAMERA = Path(__file__).parents[2] / "docs/examples/jetson_camera.py"


def other_python(variable):
    if variable not in os.environ:
        pytest.skip(f"{variable} names no Python; see docs/architecture.md")
    return os.environ[variable]


def operations(path):
    return {op["op_name"] for op in Interpreter(str(path))._get_ops_details()}


@pytest.mark.parametrize(("name", "options"), [
    ("m.tflite", {}), ("half.tflite", {"float16": True}), ("m.onnx", {}), ("jetson.onnx", {"target": "jetson"}),
    ("saved", {"target": "tftrt"}),
])  # fmt: skip
def test_a_float_file_finds_what_keras_finds(fitted, shapes, tmp_path, name, options):
    lmsdet.export(fitted[0], tmp_path / name, **options)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    detector = lmsdet.Detector(tmp_path / name)
    for sample in list(shapes["val"])[:3]:
        found, expected = detector(sample.path), fitted[0].detect(sample.path)
        assert sorted(found.names) == sorted(expected.names) != []
        np.testing.assert_allclose(np.sort(found.boxes, 0), np.sort(expected.boxes, 0), atol=0.5)
    wide = np.hstack([sample.read().pixels for sample in shapes["val"][:2]])
    size = (128, 96) if "target" in options else 160  # a host's file keeps its size
    found, expected = lmsdet.Detector(tmp_path / name, size=size)(wide, 0.1), fitted[0].detect(wide, 0.1, size=size)
    np.testing.assert_allclose(found.scores[:2], expected.scores[:2], atol=0.03)
    assert detector.score == fitted[0].spec.metadata.score


@pytest.mark.parametrize(("name", "target"), [("m.tflite", "frigate"), ("m.onnx", "jetson")])
def test_a_greyscale_model_takes_colour_from_its_host(shapes, tmp_path, name, target):
    model = lmsdet.zoo.load("lms-fast", size=128, greyscale=True)
    lmsdet.export(model, tmp_path / name, shapes if target == "frigate" else None, target=target)
    grey = 64 + to_grey(to_input(read_image(SAMPLE).pixels, (128, 128))) // 2
    signs = np.random.default_rng(0).choice([-1, 1], (32, 32)).repeat(4, 0).repeat(4, 1)
    speckled = np.uint8(grey + signs[..., None] * [60, -42, 59])  # colours that leave each pixel as bright as it was
    engine, in_colour = lmsdet.Detector(tmp_path / name).engine, model.adapted(greyscale=False)
    assert engine.run(speckled).scores.max() == pytest.approx(engine.run(grey).scores.max(), abs=0.08)
    assert in_colour.detect(speckled, 0.01).scores[0] < in_colour.detect(grey, 0.01).scores[0] - 0.16


def test_the_figure_for_a_host_is_without_tiles_and_a_great_loss_is_refused(fitted, shapes, tmp_path):
    """Sixteen images to a frame: whole, their objects are too small."""
    parts, corners = shapes["train"][:16], [(128 * x, 96 * y) for y in range(4) for x in range(4)]
    frame = Image.new("RGB", (512, 384))
    for part, corner in zip(parts, corners, strict=True):
        frame.paste(Image.open(part.path), corner)
    frame.save(tmp_path / "frame.png")
    boxes = np.concatenate([part.boxes + np.float32(corner * 2) for part, corner in zip(parts, corners, strict=True)])
    labels = np.concatenate([part.labels for part in parts])
    sample = lmsdet.Sample(tmp_path / "frame.png", frame.size, boxes, labels, np.zeros(32, bool))
    frames, model = lmsdet.Dataset(shapes.classes, {"val": [sample]}), fitted[0].adapted()
    model.spec = replace(model.spec, tile=(128, 96))
    (tmp_path / "m.onnx").write_text("earlier")
    with pytest.raises(lmsdet.LmsdetError, match=r"mAP would fall .* with no tiles"):
        lmsdet.export(model, tmp_path / "m.onnx", target="jetson", data=frames)
    assert (tmp_path / "m.onnx").read_text() == "earlier"
    result = lmsdet.export(model, tmp_path / "m.onnx", target="jetson", data=frames, max_drop=1)
    assert result.map_after == pytest.approx(lmsdet.evaluate(model, frames, tile=False).map, abs=0.01)


def test_int8_is_all_integers_and_keeps_its_map(fitted, shapes, tmp_path):
    result = lmsdet.export(fitted[0], tmp_path / "m.tflite", int8=shapes)
    assert result.images == len(shapes["val"]) and result.map_before > 0.9
    assert result.map_after == lmsdet.evaluate(tmp_path / "m.tflite", shapes["val"]).map > result.map_before - 0.03
    assert {tensor["dtype"] for tensor in Interpreter(str(result.path)).get_tensor_details()} <= {
        np.uint8,
        np.int8,
        np.int32,
    }
    assert operations(result.path) <= {
        "QUANTIZE", "PAD", "CONV_2D", "DEPTHWISE_CONV_2D", "ADD", "RESIZE_NEAREST_NEIGHBOR", "RESHAPE", "CONCATENATION",
    }  # fmt: skip


def test_an_export_need_not_measure_its_map(shapes, tmp_path):
    people = lmsdet.Dataset(["person", *shapes.classes[1:]], shapes.splits)
    plain = lmsdet.export(lmsdet.zoo.load("lms-fast", size=64), tmp_path / "m.tflite", people, measure=False)
    assert (plain.images, plain.map_after) == (0, None)


def test_a_range_gives_up_only_the_outliers_that_do_not_matter():
    values = np.append(np.random.default_rng(0).uniform(0, 10, 10_000), 400)
    for weight, expected in ((0.0, 10), (1000.0, 400)):
        tally = _Tally()
        tally.add(values, np.append(np.ones(10_000), weight))
        assert tally.best_range() == pytest.approx((0, expected), rel=0.1)


def test_an_export_that_is_not_its_model_leaves_the_earlier_file(fitted, tmp_path, monkeypatch):
    other, convert = fitted[0].adapted(), tflite.to_float
    other.get_layer("stem").kernel.assign(other.get_layer("stem").kernel * 0.5)
    monkeypatch.setattr(tflite, "to_float", lambda model, float16: convert(other, float16))
    (tmp_path / "m.tflite").write_text("earlier")
    with pytest.raises(lmsdet.LmsdetError, match="differs from its model"):
        lmsdet.export(fitted[0], tmp_path / "m.tflite")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"m.tflite": "earlier"}


@pytest.mark.parametrize(("name", "options", "cause"), [
    ("m.pt", {}, "must end in .tflite or .onnx"), ("m.onnx", {"target": "frigate"}, "must end in .tflite"),
    ("m.onnx", {"float16": True}, "ONNX files are float32"), ("m.tflite", {"int8": True}, "images to calibrate on"),
    ("m.tflite", {"qat": True}, "images to tune on"), ("", {"target": "tftrt"}, "not an earlier export"),
    ("m.tflite", {"steps": 5}, "leave steps out"),
])  # fmt: skip
def test_a_wrong_request_is_refused(fitted, tmp_path, name, options, cause):
    with pytest.raises(lmsdet.LmsdetError, match=cause):
        lmsdet.export(fitted[0], tmp_path / name, **options)


@pytest.mark.parametrize("options", [{"int8": True}, {"target": "frigate"}])
def test_a_zoo_model_with_no_int8_file_asks_for_images(tmp_path, options):
    with pytest.raises(lmsdet.LmsdetError, match="images to calibrate on"):
        lmsdet.export("fused-ssd-pruned", tmp_path / "m.tflite", **options)


def test_a_frigate_file_read_as_frigate_reads_it(tmp_path, run_lmsdet, monkeypatch):
    done = run_lmsdet("export", "lms-fast", tmp_path / "m.tflite", "--for", "frigate", "--json")
    assert done.returncode == 0 and done.stderr == ""
    config = yaml.safe_load(json.loads(done.stdout)["advice"])["model"]
    labels = dict(line.split(maxsplit=1) for line in (tmp_path / "m.txt").read_text().splitlines())
    interpreter = Interpreter(str(tmp_path / "m.tflite"))
    interpreter.allocate_tensors()
    pixels = to_input(read_image(SAMPLE).pixels, (config["width"], config["height"]))
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], pixels[None])
    interpreter.invoke()
    boxes, classes, scores, count = (
        interpreter.get_tensor(out["index"])[0] for out in interpreter.get_output_details()
    )
    monkeypatch.setattr("lmsdet.runtime.suppression.LEAST_VOTED", 1000)  # the stock op does not vote
    expected = lmsdet.Detector("lms-fast")(SAMPLE)
    assert labels[str(int(classes[0]))] == "person" and scores[0] == pytest.approx(expected.scores[0], abs=1e-5)
    np.testing.assert_allclose(boxes[0, [1, 0, 3, 2]].clip(0, 1) * 512, expected.boxes[0], atol=0.1)
    assert count > 1 and (np.diff(scores[: int(count)]) <= 0).all()
    np.testing.assert_allclose(lmsdet.Detector(tmp_path / "m.tflite")(SAMPLE).boxes[0], expected.boxes[0], atol=0.1)


def test_the_stock_op_after_a_softmax(fitted, shapes, tmp_path):
    model = fitted[0].adapted(objective="multibox")
    plain = lmsdet.export(model, tmp_path / "plain.tflite", shapes, measure=False).path
    (tmp_path / "stock.tflite").write_bytes(with_stock_op(plain.read_bytes(), model.spec))
    image = next(iter(shapes)).path
    found, expected = (lmsdet.Detector(path)(image) for path in (tmp_path / "stock.tflite", plain))
    assert sorted(found.names) == sorted(model.detect(image).names) != []
    np.testing.assert_allclose(found.scores, expected.scores, atol=1e-4)


def test_a_mediapipe_file_in_mediapipe(tmp_path, monkeypatch):
    python = other_python("LMSDET_TEST_MEDIAPIPE")
    lmsdet.export("lms-fast", tmp_path / "m.tflite", target="mediapipe")
    image = tmp_path / "image.png"  # at the input's size, since MediaPipe shrinks an image by another filter
    Image.open(SAMPLE).resize((320, 320)).save(image)
    script = """
import sys, mediapipe as mp
with mp.tasks.vision.ObjectDetector.create_from_model_path(sys.argv[1]) as detector:
    best = detector.detect(mp.Image.create_from_file(sys.argv[2])).detections[0]
category, box = best.categories[0], best.bounding_box
print(category.category_name, category.score, box.origin_x, box.origin_y, box.width, box.height)
"""
    name, score, *box = subprocess.check_output([python, "-c", script, tmp_path / "m.tflite", image], text=True).split()
    left, top, width, height = map(int, box)
    monkeypatch.setattr("lmsdet.runtime.suppression.LEAST_VOTED", 1000)  # the stock op does not vote
    expected = lmsdet.Detector("lms-fast")(image)
    assert name == "person" and float(score) == pytest.approx(expected.scores[0], abs=0.02)
    corners = np.clip([left, top, left + width, top + height], 0, 320)
    np.testing.assert_allclose(corners, expected.boxes[0], atol=2)  # MediaPipe cuts each to whole pixels


def test_a_jetson_file_keeps_to_the_board_s_limits(fitted, tmp_path):
    import onnx

    assert "trtexec --onnx=m.onnx" in lmsdet.export(fitted[0], tmp_path / "m.onnx", target="jetson").advice
    file = onnx.load(tmp_path / "m.onnx")
    assert max(entry.version for entry in file.opset_import if not entry.domain) <= 13
    assert not {node.op_type for node in file.graph.node} & {"NonZero", "NonMaxSuppression", "Loop", "If"}
    for end in (*file.graph.input, *file.graph.output):
        assert end.type.tensor_type.elem_type == onnx.TensorProto.FLOAT
        assert all(side.dim_value > 0 for side in end.type.tensor_type.shape.dim)
    for script in (CAMERA, Path(tftrt.__file__)):
        ast.parse(script.read_text(), feature_version=(3, 6))


def test_the_jetson_s_files_on_python_3_6(tmp_path):
    python, model = other_python("LMSDET_TEST_PYTHON36"), lmsdet.zoo.load("lms-fast")
    expected = model.detect(SAMPLE)
    lmsdet.export(model, tmp_path / "m.onnx", target="jetson")
    best = json.loads(subprocess.check_output([python, CAMERA, tmp_path / "m.onnx", SAMPLE]))[0]
    assert best["name"] == "person"
    np.testing.assert_allclose(best["box"], expected.boxes[0], atol=2)

    lmsdet.export(model, tmp_path / "saved", target="tftrt")
    pixels = to_input(read_image(SAMPLE).pixels, model.spec.size)[None].astype(np.float32)
    np.save(tmp_path / "assets.npy", pixels)
    script = """
import shutil, sys, numpy as np, tensorflow as tf
from pathlib import Path
from unittest import mock
from tensorflow.python.compiler.tensorrt import trt_convert as trt
loaded = tf.saved_model.load("saved")
np.save("logits.npy", loaded.signatures["serving_default"](tf.constant(np.load("assets.npy")))["logits"].numpy())
sys.path.insert(0, "saved/assets.extra")
import tftrt
shutil.copy("assets.npy", "saved/assets.extra/calibration.npy")
for precision in tftrt.PRECISIONS:  # with no TensorRT here, each call is checked against this release's signatures
    kind = trt.TrtGraphConverterV2
    with mock.patch.object(kind, "__init__", autospec=True, return_value=None) as start, \\
            mock.patch.object(kind, "convert", autospec=True) as convert, \\
            mock.patch.object(kind, "build", autospec=True) as build, mock.patch.object(kind, "save", autospec=True):
        tftrt.convert(Path("saved"), Path(precision), precision)
    assert start.call_args[1]["conversion_params"].precision_mode == precision
    assert ("calibration_input_fn" in convert.call_args[1]) == (precision == "INT8")
    for feed in [build.call_args[1]["input_fn"], *convert.call_args[1].values()]:
        assert next(feed())[0].shape == (1, 320, 320, 3)
"""
    subprocess.run([python, "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "logits.npy"), model.predict_on_batch(pixels)["logits"], atol=1e-3)
    assert (tmp_path / "FP16/assets.extra/lmsdet.json").exists()


@pytest.mark.skipif(not importlib.util.find_spec("tensorflow_model_optimization"), reason="needs the optimize extra")
def test_sparsity_and_quantisation_aware_tuning(fitted, shapes, tmp_path):
    result = lmsdet.export(fitted[0], tmp_path / "m.tflite", shapes, qat=True, sparsity=0.5, steps=40)
    interpreter = Interpreter(str(result.path))
    pointwise = [t for t in interpreter.get_tensor_details() if t["shape"].tolist()[1:3] == [1, 1]]
    weights = np.concatenate([interpreter.get_tensor(t["index"]) for t in pointwise], axis=None)
    assert 0.49 < (weights == 0).mean() < 0.55
    assert result.map_after > result.map_before - 0.1
    assert "TF_USE_LEGACY_KERAS" not in os.environ


def test_frigate_gets_a_square_input_a_detector_and_labels_that_it_tracks(tmp_path):
    config = yaml.safe_load(lmsdet.export("rail-intrusion", tmp_path / "m.tflite", target="frigate").advice)
    assert config["detectors"] == {"cpu1": {"type": "cpu"}}
    (image,) = Interpreter(str(tmp_path / "m.tflite")).get_input_details()
    assert image["shape"].tolist() == [1, config["model"]["height"], config["model"]["width"], 3] == [1, 608, 608, 3]
    found, expected = (
        lmsdet.Detector(each, size=(608, 608))(SAMPLE, 0.2) for each in (tmp_path / "m.tflite", "rail-intrusion")
    )
    assert found.scores[0] == pytest.approx(expected.scores[0], abs=1e-4)
    assert frigate.labels(ModelSpec("none", ("face", "car", "license_plate"), (32, 32))) == [
        "face_object", "car", "license_plate",
    ]  # fmt: skip
