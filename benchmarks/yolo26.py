"""YOLO26n's public int8 TFLite export, run at its best: at any input size, and without its lossy quantised tail.

The file takes 640 x 640 and decodes in the graph, where confidence comes in steps of 0.3. Here the graph ends at its
six head maps, and NumPy decodes them.
"""

import math
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from ai_edge_litert.tools import flatbuffer_utils

from lmsdet.core.boxes import clip
from lmsdet.core.detections import Detections
from lmsdet.runtime.suppression import suppress

EXPORTED_SIDE = 640
STRIDES = (8, 16, 32)
PADDING = 114
NMS_IOU, LIMIT = 0.6, 300
# COCO's numbers, from 0, of the classes that VOC has too.
VOC_CLASSES = {
    0: "person", 1: "bicycle", 2: "car", 3: "motorbike", 4: "aeroplane", 5: "bus", 6: "train", 8: "boat", 14: "bird",
    15: "cat", 16: "dog", 17: "horse", 18: "sheep", 19: "cow", 39: "bottle", 56: "chair", 57: "sofa",
    58: "pottedplant", 60: "diningtable", 62: "tvmonitor",
}  # fmt: skip
CLASSES = tuple(VOC_CLASSES.get(number, f"coco {number}") for number in range(80))
Op = schema.BuiltinOperator


class Yolo26:
    """Spends about `side` squared pixels in each image's shape, and letterboxes as Ultralytics does."""

    def __init__(self, path: Path, side: int, threads: int) -> None:
        content = path.read_bytes()
        self._side = side
        self._network_at = cache(lambda size: _open(_rewritten(content, size), threads))

    def __call__(self, pixels: np.ndarray, score: float) -> Detections:
        frame = np.array(pixels.shape[1::-1])
        size = np.maximum(np.rint(self._side * np.sqrt(frame / frame[::-1]) / 32), 2).astype(int) * 32
        network, image, outputs = self._network_at(tuple(size.tolist()))
        zoom = (size / frame).min()
        inner = np.rint(frame * zoom).astype(int)
        (left, top), (right, bottom) = (size - inner) // 2, (size - inner + 1) // 2
        padded = cv2.copyMakeBorder(cv2.resize(pixels, inner), top, bottom, left, right, 0, value=(PADDING,) * 3)
        network.set_tensor(image, np.bitwise_xor(padded, 128).view(np.int8)[None])
        network.invoke()
        heads = zip(outputs[0::2], outputs[1::2], STRIDES, strict=True)
        levels = [_decode(network, sides, classes, stride, score) for sides, classes, stride in heads]
        boxes, scores, labels = map(np.concatenate, zip(*levels, strict=True))
        boxes = clip((boxes - (left, top, left, top)) / zoom, *frame).astype(np.float32)
        return Detections(boxes, scores, labels, CLASSES)[suppress(boxes, scores, labels, NMS_IOU, LIMIT)]


def _decode(network: Interpreter, sides: Any, classes: Any, stride: int, score: float) -> tuple[np.ndarray, ...]:
    """A cell gives its distances to a box's four sides, in cells."""

    def real(output: Any, values: np.ndarray) -> np.ndarray:
        scale, zero = output["quantization"]
        return (values.astype(np.float32) - zero) * scale

    logits, (scale, zero) = network.get_tensor(classes["index"])[0], classes["quantization"]
    least = min(max(math.ceil(math.log(score / (1 - score)) / scale + zero), -127), 127)
    rows, columns, labels = np.unravel_index(np.flatnonzero(logits >= least), logits.shape)
    centres = np.column_stack([columns, rows]) + 0.5
    distances = real(sides, network.get_tensor(sides["index"])[0, rows, columns])
    boxes = np.hstack([centres - distances[:, :2], centres + distances[:, 2:]]) * stride
    return boxes, 1 / (1 + np.exp(-real(classes, logits[rows, columns, labels]))), labels


def _open(content: bytes, threads: int) -> tuple[Interpreter, int, list[Any]]:
    network = Interpreter(model_content=content, num_threads=threads)
    network.allocate_tensors()
    return network, network.get_input_details()[0]["index"], network.get_output_details()


def _rewritten(content: bytes, size: tuple[int, int]) -> bytes:
    file = flatbuffer_utils.convert_bytearray_to_object(content)
    file.signatureDefs = None
    _cut_to_head_maps(file)
    _resize_constants(file, size)
    graph = file.subgraphs[0]
    graph.tensors[graph.inputs[0]].shape = [1, size[1], size[0], 3]
    for tensor in graph.tensors:
        tensor.shapeSignature = None
    plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES  # to infer the shapes, which XNNPACK needs written out
    inferring = Interpreter(model_content=_packed(file), experimental_op_resolver_type=plain)
    inferring.allocate_tensors()
    shapes = {details["index"]: details["shape"] for details in inferring.get_tensor_details()}
    for index, tensor in enumerate(graph.tensors):
        tensor.shape = shapes.get(index, tensor.shape)
    return _packed(file)


def _packed(file: Any) -> bytes:
    return bytes(flatbuffer_utils.convert_object_to_bytearray(file))


def _code(file: Any, operator: Any) -> int:
    return flatbuffer_utils.get_builtin_code_from_operator_code(file.operatorCodes[operator.opcodeIndex])


def _cut_to_head_maps(file: Any) -> None:
    """They are what is transposed with 4 or 80 channels. The float input's quantising goes too."""
    graph = file.subgraphs[0]
    transposed = [operator.inputs[0] for operator in graph.operators if _code(file, operator) == Op.TRANSPOSE]
    shapes = {index: graph.tensors[index].shape for index in transposed}
    maps = [index for index, shape in shapes.items() if len(shape) == 4 and shape[3] in (4, len(CLASSES))]
    graph.outputs = sorted(maps, key=lambda index: (-shapes[index][1], shapes[index][3]))
    wanted, operators = set(maps), []
    for operator in graph.operators[::-1]:
        if not wanted.isdisjoint(operator.outputs):
            wanted.update(operator.inputs)
            operators.append(operator)
    graph.inputs = operators.pop().outputs
    graph.operators = operators[::-1]


def _resize_constants(file: Any, size: tuple[int, int]) -> None:
    graph = file.subgraphs[0]
    zoom = np.array(size[::-1]) / EXPORTED_SIDE  # of rows and columns
    attended_cells = (EXPORTED_SIDE // STRIDES[-1]) ** 2
    for operator in graph.operators:
        code = _code(file, operator)
        if code not in (Op.RESIZE_NEAREST_NEIGHBOR, Op.RESHAPE, Op.STRIDED_SLICE):
            continue
        slot = 2 if code == Op.STRIDED_SLICE else 1
        values = file.buffers[graph.tensors[operator.inputs[slot]].buffer].data.view(np.int32).astype(float)
        if code == Op.RESHAPE and values[3] == attended_cells:
            values[3] *= zoom.prod()
        elif code != Op.STRIDED_SLICE:
            values[-2:] *= zoom
        elif values[1] > 2:  # a slice of a whole map, as against one of attention's heads
            values[1:3] *= zoom
        # Operators share constants, so each gets one of its own.
        file.buffers.append(schema.BufferT(data=np.rint(values).astype(np.int32).view(np.uint8)))
        graph.tensors.append(schema.TensorT([len(values)], schema.TensorType.INT32, len(file.buffers) - 1))
        operator.inputs = [*operator.inputs[:slot], len(graph.tensors) - 1, *operator.inputs[slot + 1 :]]
