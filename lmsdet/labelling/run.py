"""Labelling into a folder: killed at any moment, it goes on where it was."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

from tqdm import tqdm

from lmsdet.core.claims import claiming
from lmsdet.core.errors import DatasetError, ImageError
from lmsdet.core.images import read_image
from lmsdet.core.threads import ahead
from lmsdet.core.writing import any_file, write_file
from lmsdet.data.sequences import Place
from lmsdet.labelling.annotations import SPLITS, Annotations
from lmsdet.labelling.journal import JOURNAL, Entry, Journal
from lmsdet.labelling.sources import Unlabelled
from lmsdet.labelling.splits import choose_validation
from lmsdet.labelling.teacher import Teacher, Thresholds

LEAST_BOX = 1.0  # pixels

log = logging.getLogger("lmsdet")


def check_folder(out: Path) -> None:
    """It must be new, empty or an earlier run's, so that no file of the user's is in the way."""
    if out.exists() and not (out / JOURNAL).exists() and (out.is_file() or any(out.glob("[!.]*"))):
        raise DatasetError(f"{out} holds files that `lmsdet label` did not make. Choose a new or empty folder.")


class Labelling:
    """`classes` names each of the teacher's labels that is wanted."""

    def __init__(
        self, teacher: Teacher, teacher_name: str, classes: dict[int, str], thresholds: Thresholds, out: Path
    ) -> None:
        self.teacher, self.teacher_name, self.thresholds, self.out = teacher, teacher_name, thresholds, out
        self.classes = list(classes.values())
        self.labels = {label: place for place, label in enumerate(classes)}
        self.places: dict[str, Place] = {}  # of each image of this run, by its name in the dataset

    def run(self, images: Iterable[Unlabelled], total: int | None) -> None:
        """`total` is for the progress bar, and None where videos make it unknown."""
        settings = {"teacher": self.teacher_name, "classes": self.classes, **self.thresholds._asdict()}
        with claiming(self.out):
            self.journal = Journal(self.out, settings)
            files = {split: Annotations(self.out, split, self.classes, self.teacher_name) for split in SPLITS}
            if not any(file.names for file in files.values()):
                self.journal.saved.clear()
            if self.journal.entries:
                log.info("Resuming: %d images have labels already, which are kept.", len(self.journal.entries))
            results = ahead(self._label, self._named(images), self.teacher.workers)
            for entry in tqdm(results, "Labelling", total, unit=" images", smoothing=0.05, leave=False, disable=None):
                if entry:
                    self.journal.add(entry)
            self._save(files)

    def _named(self, images: Iterable[Unlabelled]) -> Iterator[tuple[Unlabelled, str]]:
        """Each image with its name in the dataset: its own, unless another image has that."""
        names = {key: entry.name for key, entry in self.journal.entries.items()}
        taken = {Path(name).stem.casefold() for name in names.values()}
        for image in images:
            key, path = (image.name, image.digest), Path(image.name)
            if key not in names:
                clashes = path.stem.casefold() in taken
                names[key] = path.with_stem(f"{path.stem}-{image.digest[:8]}").name if clashes else image.name
                taken.add(Path(names[key]).stem.casefold())
            if names[key] not in self.places:
                self.places[names[key]] = image.place
                yield image, names[key]

    def _label(self, named: tuple[Unlabelled, str]) -> Entry | None:
        """Copy an image into the dataset, and ask the teacher unless the journal has the answer."""
        image, name = named
        copy, known = self.out / "images" / name, (image.name, image.digest) in self.journal.entries
        if not known or not (name in self.journal.saved or copy.exists()):
            write_file(copy, image.content, any_file)
        if known:
            return None
        try:
            pixels, size = read_image(copy)
        except ImageError as error:
            copy.unlink()
            log.warning("Left out: %s", str(error).replace(str(copy), str(image.origin)))
            return None
        found = self.teacher(pixels, self.thresholds.unsure)
        boxes = []
        for label, (_, confidence, box) in zip(found.labels.tolist(), found, strict=True):
            x1, y1, x2, y2 = (round(value, 1) for value in box)
            if label in self.labels and min(x2 - x1, y2 - y1) >= LEAST_BOX:
                boxes.append((self.labels[label], round(confidence, 3), x1, y1, x2, y2))
        return Entry(name, image.name, image.digest, size, boxes)

    def _save(self, files: dict[str, Annotations]) -> None:
        entries = {entry.name: entry for entry in self.journal.entries.values() if entry.name in self.places}
        if not entries:
            raise DatasetError("None of the images could be read, so nothing was labelled.")
        digests = {name: entry.digest for name, entry in entries.items()}
        val = choose_validation({name: self.places[name] for name in entries}, digests)
        old = self.journal.saved.union(*(file.names for file in files.values()))
        new = [entry for name, entry in entries.items() if name not in old]
        files["train"].add((entry for entry in new if entry.name not in val), self.thresholds.score)
        files["val"].add((entry for entry in new if entry.name in val), self.thresholds.score)
        self.journal.mark_saved(entry.name for entry in new)
