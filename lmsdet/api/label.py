"""`label`: a dataset from unlabelled images, by a teacher model."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from lmsdet.api.detector import Detector
from lmsdet.api.resolver import NAMES, Kind, resolve
from lmsdet.core.errors import LmsdetError, ModelError
from lmsdet.core.files import StrPath
from lmsdet.core.images import CONTACT_SHEET, is_image, write_drawing
from lmsdet.core.spec import as_classes
from lmsdet.core.writing import any_file
from lmsdet.data import Dataset, read_dataset
from lmsdet.data.thumbnails import contact_sheet
from lmsdet.labelling.run import Labelling, check_folder
from lmsdet.labelling.sources import find_files, read_files
from lmsdet.labelling.teacher import DEFAULT_TEACHER, PipelineTeacher, Teacher, choose_classes
from lmsdet.video.sampling import EVERY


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
    total = len(files) if all(map(is_image, files)) else None
    labelling.run(read_files(files, every or EVERY, fps), total)
    dataset = read_dataset(out)
    write_drawing(out / CONTACT_SHEET, contact_sheet(dataset), any_file)
    return dataset


def _open_teacher(teacher: Any) -> tuple[Teacher, str]:
    """The teacher, and a name for the dataset to credit, which is no path of the user's."""
    resolved = resolve(teacher)
    path = resolved.files[0] if resolved.files else Path(str(teacher))
    if resolved.kind is not Kind.OTHER_PATH and not (path / "config.json").exists():
        detector = Detector(teacher)
        return PipelineTeacher(
            detector
        ), path.name if resolved.files or resolved.kind in NAMES else detector.spec.architecture
    try:
        from lmsdet.labelling.hugging_face import HuggingFaceTeacher

        if path.exists():
            return HuggingFaceTeacher(str(path)), path.resolve().name
        return HuggingFaceTeacher(str(teacher)), str(teacher)
    except ImportError as error:
        raise ModelError(
            f'The teacher {teacher} needs torch, timm and transformers. In lmsdet\'s folder: pip install ".[teacher]"'
        ) from error
