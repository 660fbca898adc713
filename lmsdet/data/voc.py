"""Pascal VOC's devkit tree."""

import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np

from lmsdet.core.boxes import area, clip
from lmsdet.core.files import StrPath
from lmsdet.core.images import read_header
from lmsdet.data.dataset import Dataset, Sample


def read_dataset(path: StrPath) -> Dataset:
    root = Path(path)
    lists = {name: root / f"ImageSets/Main/{name}.txt" for name in ("train", "val", "test")}
    ids = {name: file.read_text().split() for name, file in lists.items() if file.exists()}
    objects = {i: ET.parse(root / f"Annotations/{i}.xml").findall("object") for split in ids.values() for i in split}
    classes = sorted({o.findtext("name", "") for found in objects.values() for o in found})

    def sample(stem: str) -> Sample:
        picture, found = root / f"JPEGImages/{stem}.jpg", objects[stem]
        size = read_header(picture).size()
        corners = [[o.findtext(f"bndbox/{key}") for key in ("xmin", "ymin", "xmax", "ymax")] for o in found]
        boxes = clip(np.array(corners, np.float32).reshape(-1, 4) - np.float32([1, 1, 0, 0]), *size)
        labels = np.array([classes.index(o.findtext("name", "")) for o in found], int)
        difficult = np.array([o.findtext("difficult") == "1" for o in found], bool)
        keep = area(boxes) > 0
        return Sample(picture, size, boxes[keep], labels[keep], difficult[keep])

    return Dataset(classes, {name: [sample(i) for i in split] for name, split in ids.items()})
