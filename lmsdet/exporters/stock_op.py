"""An int8 file with TFLite's stock post-processing op added, which is what Frigate and MediaPipe read."""

from dataclasses import replace
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from ai_edge_litert.tools import flatbuffer_utils
from flatbuffers import flexbuffers

from lmsdet.core.anchors import anchor_grid
from lmsdet.core.boxes import CENTRE_VARIANCE, SIZE_VARIANCE
from lmsdet.core.sizes import Size
from lmsdet.core.spec import ModelSpec
from lmsdet.runtime.decoder import NMS_IOU
from lmsdet.runtime.litert import SPEC_TAG, spec_of, with_input_size

OUTPUTS = ("location", "category", "score", "number of detections")  # MediaPipe's names, in the stock order
MOST_DETECTIONS = 100
LEAST_SCORE = 0.05  # the op's time grows with what passes this
Y_FIRST = [1, 0, 3, 2]
Op = schema.BuiltinOperator


def at_size(content: bytes, size: Size) -> bytes:
    """A plain int8 file whose own input is `size`, with every shape written out, as a host expects."""
    spec = spec_of(content)
    if size == spec.size:
        return content
    content = with_input_size(content, spec, size)
    file = flatbuffer_utils.convert_bytearray_to_object(content)
    graph = file.subgraphs[0]
    plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=plain)
    interpreter.resize_tensor_input(graph.inputs[0], [1, size[1], size[0], 3])
    interpreter.allocate_tensors()
    for details in interpreter.get_tensor_details():
        if details["index"] < len(graph.tensors):
            graph.tensors[details["index"]].shape = details["shape"]
    file.description = SPEC_TAG + replace(spec, size=size, anchors=tuple(spec.levels_at(size))).to_json().encode()
    return bytes(flatbuffer_utils.convert_object_to_bytearray(file))


def with_stock_op(content: bytes, spec: ModelSpec) -> bytes:
    """Outputs: boxes (1, K, 4) as fractions ymin, xmin, ymax, xmax; classes from 0; scores, best first; their count."""
    file = flatbuffer_utils.convert_bytearray_to_object(content)
    graph = file.subgraphs[0]

    def tensor(shape: Any, name: str | None = None, values: np.ndarray | None = None) -> int:
        whole = values is not None and values.dtype == np.int32
        file.buffers.append(schema.BufferT(data=None if values is None else values.view(np.uint8).ravel()))
        kind = schema.TensorType.INT32 if whole else schema.TensorType.FLOAT32
        graph.tensors.append(schema.TensorT(shape=list(shape), type=kind, buffer=len(file.buffers) - 1, name=name))
        return len(graph.tensors) - 1

    def add(code: int, inputs: list[int], outputs: list[int], custom: str | None = None, **options: Any) -> int:
        version = 2 if code == Op.DEQUANTIZE else 1  # the first that takes int8
        file.operatorCodes.append(schema.OperatorCodeT(code, custom, version, code))
        graph.operators.append(schema.OperatorT(len(file.operatorCodes) - 1, inputs, outputs, **options))
        return outputs[0]

    def through(code: int, source: int, *others: int, **options: Any) -> int:
        return add(code, [source, *others], [tensor(graph.tensors[source].shape)], **options)

    offsets, logits = (through(Op.DEQUANTIZE, index) for index in graph.outputs)
    offsets = through(
        Op.GATHER, offsets, tensor([4], values=np.array(Y_FIRST, np.int32)),
        builtinOptionsType=schema.BuiltinOptions.GatherOptions, builtinOptions=schema.GatherOptionsT(axis=2),
    )  # fmt: skip
    if spec.background:
        softmax = {
            "builtinOptionsType": schema.BuiltinOptions.SoftmaxOptions,
            "builtinOptions": schema.SoftmaxOptionsT(1.0),
        }
        scores = through(Op.SOFTMAX, logits, **softmax)
    else:
        scores = through(Op.LOGISTIC, logits)
    anchors = np.ascontiguousarray((anchor_grid(spec.anchors) / np.tile(spec.size, 2))[:, Y_FIRST], np.float32)
    settings = {
        "num_classes": len(spec.classes), "max_classes_per_detection": 1, "use_regular_nms": True,
        "max_detections": MOST_DETECTIONS, "detections_per_class": MOST_DETECTIONS,
        "nms_score_threshold": LEAST_SCORE, "nms_iou_threshold": NMS_IOU[spec.objective],
        "y_scale": 1 / CENTRE_VARIANCE, "x_scale": 1 / CENTRE_VARIANCE,
        "h_scale": 1 / SIZE_VARIANCE, "w_scale": 1 / SIZE_VARIANCE,
    }  # fmt: skip
    shapes = ((1, MOST_DETECTIONS, 4), (1, MOST_DETECTIONS), (1, MOST_DETECTIONS), (1,))
    graph.outputs = [tensor(shape, name) for shape, name in zip(shapes, OUTPUTS, strict=True)]
    add(
        Op.CUSTOM, [offsets, scores, tensor(anchors.shape, values=anchors)], graph.outputs,
        "TFLite_Detection_PostProcess", customOptions=list(flexbuffers.Dumps(settings)),
    )  # fmt: skip
    return bytes(flatbuffer_utils.convert_object_to_bytearray(file))


def label_lines(spec: ModelSpec) -> list[str]:
    """The class names, each fit for a line of its own."""
    return [" ".join(name.split()) for name in spec.classes]
