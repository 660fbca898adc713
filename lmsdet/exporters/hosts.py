"""What a host needs beside the model's file, and how to use it there."""

import shlex
from pathlib import Path

from lmsdet.core.spec import ModelSpec
from lmsdet.core.writing import check_outputs
from lmsdet.exporters import frigate
from lmsdet.exporters.plan import ExportPlan


def companions(plan: ExportPlan, spec: ModelSpec) -> dict[Path, str]:
    """The text of each further file. Raises if a file of the user's is in the place of one."""
    if plan.target != "frigate":
        return {}
    path, label_map = plan.path.with_suffix(".txt"), frigate.label_map(spec)
    ours = {label_map.encode(), *frigate.earlier_label_maps(plan.path)}
    check_outputs([path], lambda path: path.is_file() and path.read_bytes() in ours)
    return {path: label_map}


def advice(plan: ExportPlan, spec: ModelSpec, best_score: float | None) -> str:
    name = shlex.quote(plan.path.name)
    if plan.target == "frigate":
        return frigate.settings(spec, plan.path, best_score)
    if plan.target == "jetson":
        engine = shlex.quote(plan.path.with_suffix(".engine").name)
        return f"On the Jetson:\n  /usr/src/tensorrt/bin/trtexec --onnx={name} --fp16 --saveEngine={engine}"
    if plan.target == "tftrt" and not plan.converts_here:
        return (
            "This TensorFlow has no TensorRT, so the SavedModel is not converted. Copy it to the Jetson, and there:\n"
            f"  python3 {name}/assets.extra/tftrt.py {name} {name}-trt {plan.trt_precision}"
        )
    return ""
