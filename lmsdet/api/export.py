"""`export`: plan, convert, check, write."""

from pathlib import Path
from typing import Any

from lmsdet.api.detector import Detector
from lmsdet.api.resolver import resolve
from lmsdet.core.files import StrPath
from lmsdet.core.writing import any_file, replacing, write_file
from lmsdet.data.reading import DatasetLike
from lmsdet.exporters import hosts
from lmsdet.exporters.check import check_export
from lmsdet.exporters.convert import convert, made_sparse
from lmsdet.exporters.plan import MAX_DROP, plan_export
from lmsdet.exporters.result import Export, sizes_of


def export(
    model: Any, path: StrPath, int8: DatasetLike | bool | None = None, *, float16: bool = False,
    target: str | None = None, data: DatasetLike | None = None, qat: bool = False, sparsity: float = 0.0,
    steps: int | None = None, measure: bool = True, max_drop: float = MAX_DROP,
) -> Export:  # fmt: skip
    """Write a Keras model, a `.keras` file or a zoo name as `.tflite`, as `.onnx`, or for a `target`.

    `int8` is the dataset to calibrate on; True takes the file that a zoo name ships. `target` is `frigate`,
    `mediapipe`, `jetson` or `tftrt`. mAP before and after is measured on `data`, else on `int8`: on its
    validation split if it has one, and on 500 images at most. A file that loses more than `max_drop` of it is
    refused. `measure=False` saves that time. `qat` and `sparsity` fine-tune for `steps` first, 200 by default.
    """
    resolved = resolve(model)
    plan = plan_export(
        Path(path), int8, data, resolved.shipped_int8, measure,
        target=target, float16=float16, qat=qat, sparsity=sparsity, steps=steps, max_drop=max_drop,
    )  # fmt: skip
    source = plan.shipped or resolved.keras_model()
    before = Detector(source)
    companions = hosts.companions(plan, before.spec)

    with replacing(plan.path, any_file, resolved.files) as scratch:
        tuned = made_sparse(plan, source)
        convert(plan, tuned, before.spec, scratch)
        after = Detector(scratch)
        checked = check_export(plan, before, before if tuned is source else Detector(tuned), after)
        for companion, text in companions.items():
            write_file(companion, text, any_file)

    advice = hosts.advice(plan, after.spec, checked.best_score)
    images, map_before, map_after = checked.maps
    sizes = sizes_of(plan.path)
    return Export(plan.path, plan.precision, *sizes, *checked.difference, images, map_before, map_after, advice)
