"""VOC2007's 11-point mAP."""

from collections.abc import Sequence

import numpy as np

from lmsdet.core.boxes import pairwise_iou
from lmsdet.core.detections import Detections
from lmsdet.data.dataset import Dataset


def mean_average_precision(dataset: Dataset, detections: Sequence[Detections]) -> float:
    """From 0 to 1, over the classes that have a box. `detections` holds one for each sample, in order."""
    rows: dict[str, list[tuple[float, bool]]] = {name: [] for name in dataset.classes}
    counts = np.zeros(len(rows), int)
    for sample, found in zip(dataset, detections, strict=True):
        np.add.at(counts, sample.labels[~sample.difficult], 1)
        same = found.names[:, None] == np.array(dataset.classes, object)[sample.labels]
        overlaps = np.pad(pairwise_iou(found.boxes, sample.boxes) * same, [(0, 0), (0, 1)])
        taken = set()
        for name, score, best, overlap in zip(
            found.names, found.scores, overlaps.argmax(1), overlaps.max(1), strict=True
        ):
            if name in rows and not (overlap >= 0.5 and sample.difficult[best]):
                rows[name].append((score, overlap >= 0.5 and best not in taken))
                if overlap >= 0.5:
                    taken.add(best)
    precisions = []
    for scored, count in zip(rows.values(), counts, strict=True):
        hits = np.cumsum([hit for _, hit in sorted(scored, key=lambda row: -row[0])])
        precision = hits / np.arange(1, len(hits) + 1)
        precisions += [precision[hits * 10 >= tenth * count].max(initial=0) for tenth in range(11) if count]
    return float(np.mean(precisions))
