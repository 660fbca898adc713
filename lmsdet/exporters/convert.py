"""From a model to the bytes that a plan asks for. TensorFlow is imported only for a Keras model."""

import logging
from pathlib import Path
from typing import Any

from lmsdet.core.errors import ModelError
from lmsdet.core.spec import ModelSpec
from lmsdet.exporters import frigate, tftrt
from lmsdet.exporters.plan import STOCK_OP_TARGETS, ExportPlan
from lmsdet.exporters.stock_op import at_size, with_stock_op
from lmsdet.runtime.litert import spec_of

log = logging.getLogger("lmsdet")


def made_sparse(plan: ExportPlan, source: Any) -> Any:
    """A fine-tuned copy if the plan asks for sparsity, and else `source` itself."""
    if not (plan.sparsity and plan.calibration):
        return source
    _require_tensorflow()
    from lmsdet.pruning.sparsity import sparse

    log.info("Making it sparse in %d steps of fine-tuning, which take minutes on a CPU.", plan.tuning_steps)
    return sparse(source, plan.calibration, plan.sparsity, plan.tuning_steps)


def convert(plan: ExportPlan, source: Any, spec: ModelSpec, path: Path) -> None:
    """`source` is a Keras model, or the path of a shipped int8 file."""
    size = frigate.square_size(spec) if plan.target == "frigate" else spec.size
    if isinstance(source, Path):
        content = at_size(source.read_bytes(), size)
    else:
        _require_tensorflow()
        model = source if size == spec.size else source.adapted(size=size)
        if plan.target == "tftrt":
            return _write_saved_model(plan, model, path)
        content = _to_onnx(plan, model) if plan.onnx else _to_tflite(plan, model)
    if plan.target in STOCK_OP_TARGETS:
        content = with_stock_op(content, spec_of(content))
    if plan.target == "mediapipe":
        from lmsdet.exporters.mediapipe import with_metadata

        content = with_metadata(content, spec)
    path.write_bytes(content)


def _require_tensorflow() -> None:
    from lmsdet.networks.forward import ON_TENSORFLOW

    if not ON_TENSORFLOW:
        raise ModelError("Exporting needs TensorFlow. Save the model, and export it with KERAS_BACKEND=tensorflow.")


def _to_onnx(plan: ExportPlan, model: Any) -> bytes:
    from lmsdet.exporters.onnx import to_onnx

    return to_onnx(model, decoded=plan.target == "jetson")


def _to_tflite(plan: ExportPlan, model: Any) -> bytes:
    from lmsdet.exporters import calibration, equalisation, optimise, tflite

    if not plan.calibration:
        return tflite.to_float(model, plan.float16)
    log.info("Choosing int8 ranges.")
    model = equalisation.equalised(model)
    measured = calibration.calibrate(model, calibration.calibration_images(model.spec, plan.calibration))
    if plan.qat:
        log.info("Fine-tuning for int8 in %d steps, which take minutes on a CPU.", plan.tuning_steps)
        model = optimise.tuned_for_int8(model, plan.calibration, measured.ranges, plan.tuning_steps)
        measured = measured._replace(means={})  # its biases have learnt to make up for the rounding
    return tflite.to_int8(model, measured)


def _write_saved_model(plan: ExportPlan, model: Any, folder: Path) -> None:
    from lmsdet.exporters import calibration, saved_model

    images = calibration.calibration_images(model.spec, plan.calibration) if plan.calibration else []
    plain = folder.with_name(f"{folder.name}.plain") if plan.converts_here else folder
    saved_model.write_saved_model(model, plain, images)
    if plan.converts_here:
        tftrt.convert(plain, folder, plan.trt_precision)
