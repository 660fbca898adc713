"""`label`: a dataset from unlabelled images, by a teacher model."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lmsdet.api.detector import Detector
from lmsdet.api.models import is_name
from lmsdet.core.errors import LmsdetError, ModelError
from lmsdet.core.files import StrPath
from lmsdet.core.images import is_picture, write_image
from lmsdet.core.spec import as_classes
from lmsdet.data import Dataset, read_dataset
from lmsdet.data.frames import EVERY
from lmsdet.data.thumbnails import contact_sheet
from lmsdet.data.tree import CONTACT_SHEET
from lmsdet.labelling.run import Labelling, check_folder
from lmsdet.labelling.sources import find_files, read_files
from lmsdet.labelling.teacher import DEFAULT_TEACHER, PipelineTeacher, Teacher, choose_classes

MODEL_SUFFIXES = (".keras", ".onnx", ".tflite")


def label(
    source: StrPath | Iterable[StrPath], classes: Sequence[str] | None = None, *, out: StrPath,
    teacher: Any = DEFAULT_TEACHER, score: float | None = None, unsure: float | None = None,
    every: int | None = None, fps: float | None = None,
) -> Dataset:  # fmt: skip
    """Let a teacher label images, folders, globs or videos, and write them to `out` as a COCO dataset.

    `teacher` is a Hugging Face object detector, by name or folder, or any lmsdet model. Its boxes are objects from
    the confidence `score` up, and ignored regions from `unsure` up to that; both default to what suits the teacher.
    A video gives one frame in `every`, 5 by default, or `fps` frames a second.
    Call it again to resume, or to add images. Labels that `out` holds already are kept as they are.
    """
    if (every is not None and fps is not None) or not all(n is None or n > 0 for n in (every, fps)):
        raise LmsdetError("Give either every or fps, above 0.")
    out = Path(out).expanduser()
    check_folder(out)
    files = find_files([source] if isinstance(source, str | os.PathLike) else list(source), out)
    model, name = _open_teacher(teacher)
    chosen = choose_classes(model.classes, None if classes is None else as_classes(classes))
    labelling = Labelling(model, name, chosen, model.thresholds.replaced(score, unsure), out)
    total = len(files) if all(map(is_picture, files)) else None
    labelling.run(read_files(files, every or EVERY, fps), total)
    dataset = read_dataset(out)
    write_image(out / CONTACT_SHEET, np.asarray(contact_sheet(dataset)))
    return dataset


def _open_teacher(teacher: Any) -> tuple[Teacher, str]:
    """The teacher, and a name for the dataset to credit, which is no path of the user's."""
    if not isinstance(teacher, str | os.PathLike):
        detector = Detector(teacher)
        return PipelineTeacher(detector), detector.spec.architecture
    path = Path(teacher).expanduser()
    ours = is_name(teacher) or path.suffix.lower() in MODEL_SUFFIXES or (path / "saved_model.pb").exists()
    if ours and not (path / "config.json").exists():
        return PipelineTeacher(Detector(teacher)), path.name
    try:
        from lmsdet.labelling.hugging_face import HuggingFaceTeacher

        if path.exists():
            return HuggingFaceTeacher(str(path)), path.resolve().name
        return HuggingFaceTeacher(str(teacher)), str(teacher)
    except ImportError as error:
        raise ModelError(
            f'The teacher {teacher} needs torch, timm and transformers. In lmsdet\'s folder: pip install ".[teacher]"'
        ) from error
