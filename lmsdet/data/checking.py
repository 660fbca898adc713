"""A dataset's health: what it holds, and what would spoil training or scores."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from lmsdet.core.class_names import loosely
from lmsdet.core.errors import ImageError
from lmsdet.core.threads import ahead, core_count
from lmsdet.data.dataset import Dataset, Sample
from lmsdet.data.problems import Problem, list_problems, printable
from lmsdet.data.splits import group_copies
from lmsdet.data.table import Table, percent

SMALLEST = 8  # input pixels: a smaller box lies within one cell of a stride-8 feature map
PERCENTILES = (10, 50, 90)
MOSTLY_SMALL = 0.1  # the share of such boxes from which the summary gives advice
LEAKS_SHOWN = 10
JSON_NAMES = {"images": "pictures", "similar_names": "twins"}  # which programs read


@dataclass(frozen=True)
class ClassFacts:
    """A box's side is the root of its area. `sides` holds their `PERCENTILES`, in the images' own pixels."""

    boxes: dict[str, int]  # by split
    difficult: int
    sides: list[float] | None
    too_small: float | None  # the share whose side is under `SMALLEST` at the model's input


@dataclass(frozen=True)
class Findings:
    """Print it for the summary. Each of `leaks` is one image's copies, by split."""

    size: tuple[int, int]
    images: dict[str, int]
    empty: dict[str, int]
    classes: dict[str, ClassFacts]
    total: ClassFacts
    regions: int
    similar_names: list[list[str]]
    leaks: list[dict[str, list[Path]]]
    problems: list[Problem]

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        fields = {JSON_NAMES.get(name, name): value for name, value in vars(self).items()}
        return fields | {
            "classes": {name: vars(facts) for name, facts in self.classes.items()},
            "total": vars(self.total),
            "leaks": [{split: list(map(str, paths)) for split, paths in leak.items()} for leak in self.leaks],
            "problems": [problem.to_dict() for problem in self.problems],
        }

    def __str__(self) -> str:
        return "\n\n".join(map(str, self._parts()))

    def _parts(self) -> Iterator[Table | str]:
        if self.problems:
            yield f"Problems ({len(self.problems):,})\n{list_problems(self.problems, len(self.problems))}"
        rows = [[split, f"{count:,}", f"{self.empty[split]:,}"] for split, count in self.images.items()]
        yield Table("Images", ["split", "images", "with no box"], rows)
        size = "x".join(map(str, self.size))
        yield Table(
            f"Boxes (sides in pixels at the 10th, 50th and 90th percentile; too small is under {SMALLEST} at {size})",
            ["class", *self.images, "difficult", "sides", "too small, %"],
            [[name, *_cells(facts)] for name, facts in [*self.classes.items(), ("(all)", self.total)]],
        )
        if self.regions:
            yield f"Ignored regions, such as crowds and DontCare areas: {self.regions:,}."
        if (self.total.too_small or 0) >= MOSTLY_SMALL:
            yield f"{self.total.too_small:.0%} of the boxes are too small at {size}. Use --tile or a larger --size."
        for first, *others in self.similar_names:
            merges = " ".join(shlex.join(["--rename", f"{other}={first}"]) for other in others)
            yield f"Near-duplicate class names: {', '.join([first, *others])}. If they are one class: {merges}"
        if self.leaks:
            lines = [" = ".join(f"{paths[0]} ({split})" for split, paths in leak.items()) for leak in self.leaks]
            shown = "\n".join(f"  {printable(line)}" for line in lines[:LEAKS_SHOWN])
            remedy = "--json lists all, and --drop-leaks leaves them out."
            yield f"Images in more than one split, which flatter scores: {len(lines):,}. {remedy}\n{shown}"
        if not (self.problems or self.similar_names or self.leaks):
            yield "No problems found."


def check_dataset(dataset: Dataset, size: tuple[int, int]) -> Findings:
    """`size` is the model's input (width, height). Every image is decoded, so that a damaged one is found now."""
    samples = list(dataset)
    labels, difficult = (np.concatenate([getattr(s, name) for s in samples]) for name in ("labels", "difficult"))
    counts = [len(sample.boxes) for sample in samples]
    splits = np.repeat(np.repeat(list(dataset.splits), list(map(len, dataset.splits.values()))), counts)
    boxes = np.concatenate([sample.boxes for sample in samples])
    sides = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(1))
    small = sides * np.repeat([np.sqrt(np.divide(size, s.size).prod()) for s in samples], counts) < SMALLEST

    def facts(rows: np.ndarray) -> ClassFacts:
        return ClassFacts(
            boxes={split: int((splits[rows] == split).sum()) for split in dataset.splits},
            difficult=int(difficult[rows].sum()),
            sides=np.percentile(sides[rows].astype(float), PERCENTILES).round(1).tolist() if len(rows) else None,
            too_small=float(small[rows].mean()) if len(rows) else None,
        )

    similar = defaultdict(list)
    for name in dataset.classes:
        similar[loosely(name).removesuffix("s")].append(name)
    damage = tqdm(ahead(_damage, samples, core_count()), "Decoding", len(samples), delay=2, leave=False, disable=None)
    return Findings(
        size=size,
        images={split: len(members) for split, members in dataset.splits.items()},
        empty={split: sum(not len(s.boxes) for s in members) for split, members in dataset.splits.items()},
        classes={name: facts(np.flatnonzero(labels == label)) for label, name in enumerate(dataset.classes)},
        total=facts(np.arange(len(labels))),
        regions=sum(len(sample.regions) for sample in samples),
        similar_names=[names for names in similar.values() if len(names) > 1],
        leaks=_leaks(dataset),
        problems=[*dataset.problems, *filter(None, damage)],
    )


def _damage(sample: Sample) -> Problem | None:
    try:
        sample.read(at_least=(1, 1))
    except ImageError as error:
        return Problem.of_image(sample.path, error)
    return None


def _leaks(dataset: Dataset) -> list[dict[str, list[Path]]]:
    members = {split: {sample.path for sample in samples} for split, samples in dataset.splits.items()}
    leaks = []
    for group in group_copies(sample.path for sample in dataset):
        by_split = {split: found for split, paths in members.items() if (found := sorted(paths.intersection(group)))}
        if len(by_split) > 1:
            leaks.append(by_split)
    return leaks


def _cells(facts: ClassFacts) -> list[str]:
    counts = [f"{count:,}" for count in (*facts.boxes.values(), facts.difficult)]
    return [*counts, " / ".join(f"{side:.0f}" for side in facts.sides or ()) or "-", percent(facts.too_small)]
