"""A whole dataset, written as VOC, YOLO or COCO with copies of its images."""

import json
import logging
import shutil
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from pathlib import Path

import yaml

from lmsdet.core.errors import DatasetError
from lmsdet.core.files import StrPath, replacing
from lmsdet.core.images import write_image
from lmsdet.data.dataset import ANY_CLASS, Dataset, Sample
from lmsdet.data.label_text import CocoFile, voc_text, yolo_text
from lmsdet.data.reading import DatasetLike, as_dataset

Stems = Mapping[Path, str]  # each image's name in the new dataset, less its suffix
JPEG_SUFFIXES = (".jpg", ".jpeg", ".jfif")

log = logging.getLogger("lmsdet")


def convert(dataset: DatasetLike, out: StrPath, to: str) -> None:
    """Write a dataset to the new folder `out`, as `voc`, `yolo` or `coco`. What that format can't hold is reported."""
    out, to = Path(out).expanduser(), to.lower()
    if to not in WRITERS:
        raise DatasetError(f"There is no format {to!r} to write. Choose one of: {', '.join(WRITERS)}.")
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise DatasetError(f"{out} is not empty. Choose a new folder.")
    dataset = as_dataset(dataset)
    with replacing(out.resolve()) as scratch:
        WRITERS[to](dataset, _stems(dataset), scratch)
    for loss in _losses(dataset, to):
        log.warning("%s has no place for %s.", to.upper(), loss)


def _write_voc(dataset: Dataset, stems: Stems, folder: Path) -> None:
    for sample in dataset:
        image = _copy_image(sample, folder / "JPEGImages", stems)
        names = [dataset.classes[label] for label in sample.labels]
        text = voc_text(image, sample.size, sample.boxes, names, sample.difficult.tolist())
        _write(folder / "Annotations" / f"{image.stem}.xml", text)
    for split, samples in dataset.splits.items():
        _write(folder / "ImageSets" / "Main" / f"{split}.txt", "".join(f"{stems[each.path]}\n" for each in samples))


def _write_yolo(dataset: Dataset, stems: Stems, folder: Path) -> None:
    for split, samples in dataset.splits.items():
        for sample in samples:
            image = _copy_image(sample, folder / "images" / split, stems)
            text = yolo_text(sample.size, sample.boxes, sample.labels.tolist())
            _write(folder / "labels" / split / f"{image.stem}.txt", text)
    index = {**{split: f"images/{split}" for split in dataset.splits}, "names": dict(enumerate(dataset.classes))}
    _write(folder / "data.yaml", yaml.safe_dump(index, sort_keys=False, allow_unicode=True))


def _write_coco(dataset: Dataset, stems: Stems, folder: Path) -> None:
    """An ignored region is a crowd, and one of every class is a crowd of each."""
    for split, samples in dataset.splits.items():
        file = CocoFile(dataset.classes, "converted by lmsdet")
        for sample in samples:
            file.add_image(_copy_image(sample, folder / split, stems).name, sample.size)
            for row, (label, box) in enumerate(zip(sample.labels, sample.boxes, strict=True)):
                file.add_box(label, box, **({} if sample.area is None else {"area": float(sample.area[row])}))
            for region, label in zip(*sample.ignored(), strict=True):
                for hidden in range(len(dataset.classes)) if label == ANY_CLASS else [label]:
                    file.add_box(hidden, region, iscrowd=1)
        _write(folder / "annotations" / f"instances_{split}.json", json.dumps(file.content))


WRITERS: dict[str, Callable[[Dataset, Stems, Path], None]] = {
    "voc": _write_voc,
    "yolo": _write_yolo,
    "coco": _write_coco,
}


def _losses(dataset: Dataset, to: str) -> Iterator[str]:
    if to != "voc" and (difficult := sum(int(sample.difficult.sum()) for sample in dataset)):
        yield f"the mark of {difficult:,} difficult boxes, so they are ordinary ones"
    if to != "coco" and (regions := sum(len(sample.ignored()[0]) for sample in dataset)):
        yield f"{regions:,} ignored regions, so what lies in them is background. COCO keeps them"
    if any(sample.truncation is not None for sample in dataset):
        yield "KITTI's truncation and occlusion"
    used = {label for sample in dataset for label in sample.labels.tolist()}
    if to == "voc" and (unused := [name for label, name in enumerate(dataset.classes) if label not in used]):
        yield f"classes with no box: {', '.join(unused)}"


def _stems(dataset: Dataset) -> Stems:
    """Its own, with a number where another image has that. VOC's lists can't hold a space."""
    stems: dict[Path, str] = {}
    taken: set[str] = set()
    numbers = count(2)
    for path in dict.fromkeys(sample.path for sample in dataset):
        stem = own = "_".join(path.stem.split())
        while stem.casefold() in taken:
            stem = f"{own}-{next(numbers)}"
        taken.add(stem.casefold())
        stems[path] = stem
    return stems


def _copy_image(sample: Sample, folder: Path, stems: Stems) -> Path:
    """One whose boxes ignore its EXIF orientation loses that, as another tool would turn it."""
    folder.mkdir(parents=True, exist_ok=True)
    if not sample.exif:
        write_image(copy := folder / f"{stems[sample.path]}.png", sample.read().pixels)
        return copy
    suffix = ".jpg" if sample.path.suffix.lower() in JPEG_SUFFIXES else sample.path.suffix.lower()
    return shutil.copyfile(sample.path, folder / f"{stems[sample.path]}{suffix}")


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", errors="replace")
