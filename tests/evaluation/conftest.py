from pathlib import Path

import numpy as np
import pytest

from lmsdet import Dataset, Detections, Sample


@pytest.fixture
def random_case():
    """A dataset and its detections, on a coarse grid so that scores and overlaps tie. Some images hold no object."""

    def random_case(seed, classes=("a", "b", "c"), images=30, difficult=0.2, regions=False):
        rng = np.random.default_rng(seed)

        def boxes(count):
            starts = 5 * rng.integers(0, 8, (count, 2))
            return np.hstack([starts, starts + rng.choice([20, 25, 30, 40, 50, 110], (count, 2))]).astype(np.float32)

        samples, detections = [], []
        for _ in range(images):
            count, areas = rng.integers(0, 8), rng.integers(0, 2) * bool(regions)
            truth, labels = boxes(count), rng.integers(len(classes), size=count)
            extras = {
                "regions": boxes(areas),
                "region_labels": rng.integers(len(classes), size=areas) if regions == "crowd" else None,
                "area": rng.uniform(100, 12000, count).astype(np.float32),
                "occlusion": rng.choice(np.float32([0, 0, 0, 1, 2, 3]), count),
                "truncation": rng.choice(np.float32([0, 0, 0, 0.15, 0.3, 0.5, 0.8]), count),
            }
            samples.append(Sample(Path(), (200, 200), truth, labels, rng.random(count) < difficult, **extras))
            near = rng.integers(max(count, 1), size=2 * count)
            found = np.vstack([truth[near] + rng.choice([0, 0, 0, 5, -5], (2 * count, 4)), boxes(3)])
            named = np.concatenate([labels[near], rng.integers(len(classes), size=3)])
            scores = np.sort(rng.integers(1, 30, len(found)) / 30)[::-1].astype(np.float32)
            detections.append(Detections(found.astype(np.float32), scores, named, classes))
        return Dataset(classes, {"test": samples}), detections

    return random_case
