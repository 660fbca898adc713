"""The TFLite metadata that MediaPipe's object detector demands.

MediaPipe's own writer does not import from its wheel, so the few tables are built here. A table is
{field number: value}, by the numbers of MediaPipe's `metadata_schema.fbs`.
"""

import io
import zipfile
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from lmsdet.core.spec import ModelSpec
from lmsdet.exporters.stock_op import OUTPUTS, Y_FIRST, label_lines

LABELS = "labels.txt"
FEATURES, IMAGE, BOXES = 1, 2, 3  # kinds of content
RGB, BOUNDARIES, TENSOR_VALUE_LABELS = 1, 1, 3


def with_metadata(content: bytes, spec: ModelSpec) -> bytes:
    """For a file that has the stock op. The labels travel as a zip archive on its end."""

    def tensor(name: str, kind: int = FEATURES, properties: dict[int, Any] | None = None) -> dict[int, Any]:
        return {0: name, 3: {0: kind, 1: properties or {}}}

    location, category, score, count = OUTPUTS
    outputs = [
        tensor(location, BOXES, {0: np.array(Y_FIRST, np.uint32), 1: BOUNDARIES}),
        tensor(category) | {6: [{0: LABELS, 2: TENSOR_VALUE_LABELS}]},
        tensor(score),
        tensor(count),
    ]
    root = {0: spec.architecture, 3: [{2: [tensor("image", IMAGE, {0: RGB})], 3: outputs}], 7: "1.0.0"}
    builder = flatbuffers.Builder()
    builder.Finish(_pack(builder, root), b"M001")

    file = flatbuffer_utils.convert_bytearray_to_object(content)
    file.buffers.append(schema.BufferT(data=np.frombuffer(builder.Output(), np.uint8)))
    file.metadata = [*(file.metadata or []), schema.MetadataT("TFLITE_METADATA", len(file.buffers) - 1)]
    packed = io.BytesIO(bytes(flatbuffer_utils.convert_object_to_bytearray(file)))
    with zipfile.ZipFile(packed, "a") as archive:
        archive.writestr(zipfile.ZipInfo(LABELS), "".join(f"{name}\n" for name in label_lines(spec)))
    return packed.getvalue()


def _pack(builder: flatbuffers.Builder, value: Any) -> int:
    """Write a string, an array, a list of tables or a table, whose whole numbers are all one-byte enums."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        items = [_pack(builder, item) for item in value]
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return builder.EndVector()
    children = {field: _pack(builder, child) for field, child in value.items() if not isinstance(child, int)}
    builder.StartObject(max(value, default=-1) + 1)
    for field, child in value.items():
        if field in children:
            builder.PrependUOffsetTRelativeSlot(field, children[field], 0)
        else:
            builder.PrependUint8Slot(field, child, 0)
    return builder.EndObject()
