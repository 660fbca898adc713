"""Each protocol against an answer that shares no code with it: pycocotools, or the devkit's rules as plain loops."""

from fractions import Fraction

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from lmsdet import Dataset
from lmsdet.evaluation import mean_average_precision, score_detections
from lmsdet.evaluation.protocols import PROTOCOLS, evaluation

STREET = ("Car", "Pedestrian", "Van", "Person_sitting", "Cyclist")


def overlap(a, b, of_first=False):
    a, b = a.tolist(), b.tolist()
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    first, second = ((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b))
    return shared / (first if of_first else first + second - shared)


def plain_voc(samples, detections, label, protocol):
    total = sum(int(((s.labels == label) & ~s.difficult).sum()) for s in samples)
    rows = [(d.scores[j], i, d.boxes[j]) for i, d in enumerate(detections) for j in np.flatnonzero(d.labels == label)]
    taken, judged, curve = set(), 0, []
    for _, i, box in sorted(rows, key=lambda row: -row[0]):
        own = [(overlap(box, samples[i].boxes[k]), k) for k in np.flatnonzero(samples[i].labels == label)]
        best, k = max(own, key=lambda pair: pair[0], default=(0, None))
        if best >= 0.5 and samples[i].difficult[k]:
            continue
        if best >= 0.5:
            taken.add((i, k))
        judged += 1
        curve.append((Fraction(len(taken), total), len(taken) / judged))
    marks = (
        [Fraction(n, 10) for n in range(11)] if protocol == "voc07" else [Fraction(n + 1, total) for n in range(total)]
    )
    return np.mean([max((p for r, p in curve if r >= mark), default=0) for mark in marks])


@pytest.mark.parametrize("protocol", ["voc07", "voc12"])
@pytest.mark.parametrize("seed", range(4))
def test_voc_with_ties_difficult_boxes_and_empty_images(random_case, monkeypatch, protocol, seed):
    monkeypatch.setattr(evaluation, "PAIRS_AT_ONCE", 50)
    dataset, detections = random_case(seed)
    expected = [plain_voc(list(dataset), detections, label, protocol) for label in range(3)]
    report = score_detections(dataset, detections, protocol)
    assert 0.1 < report.map < 0.9 and any(not len(sample.boxes) for sample in dataset)
    assert [result.ap for result in report.classes.values()] == pytest.approx(expected, abs=1e-12)
    if protocol == "voc07":
        assert mean_average_precision(dataset, detections) == report.map


@pytest.mark.parametrize("seed", range(2))
def test_coco_with_crowds_equals_pycocotools(random_case, seed):
    dataset, detections = random_case(seed, difficult=0, regions="crowd")

    def entry(image, label, box, **rest):
        x1, y1, x2, y2 = box.tolist()
        return {"image_id": image, "category_id": int(label), "bbox": [x1, y1, x2 - x1, y2 - y1], **rest}

    objects, results = [], []
    for i, (s, found) in enumerate(zip(dataset, detections, strict=True)):
        objects += [entry(i, s.labels[k], s.boxes[k], area=s.area[k], iscrowd=0) for k in range(len(s.boxes))]
        objects += [entry(i, *crowd, area=1, iscrowd=1) for crowd in zip(s.region_labels, s.regions, strict=True)]
        results += [entry(i, found.labels[k], found.boxes[k], score=found.scores[k]) for k in range(len(found))]
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": i} for i in range(len(dataset))],
        "categories": [{"id": i} for i in range(3)],
        "annotations": [{"id": number, **each} for number, each in enumerate(objects, 1)],
    }
    truth.createIndex()
    reference = COCOeval(truth, truth.loadRes(results), "bbox")
    reference.evaluate(), reference.accumulate(), reference.summarize()
    report = score_detections(dataset, detections, "coco")
    assert list(report.details) == ["AP50", "AP75", "small", "medium", "large"] and min(reference.stats[:6]) > 0
    assert [report.map, *report.details.values()] == pytest.approx(reference.stats[:6], abs=1e-9)


def plain_kitti(samples, detections, label, needed, height, occlusion, truncation):
    twin = {0: 2, 1: 3}.get(label)

    def counts(s, k):
        tall = s.boxes[k, 3] - s.boxes[k, 1] > height
        return s.labels[k] == label and tall and s.occlusion[k] <= occlusion and s.truncation[k] <= truncation

    def run(threshold):
        hit_scores, false = [], 0
        for s, d in zip(samples, detections, strict=True):
            short = d.boxes[:, 3] - d.boxes[:, 1] < height
            free = [j for j in range(len(d)) if (short[j] or d.labels[j] == label) and d.scores[j] >= (threshold or 0)]
            for k in (k for k in range(len(s.boxes)) if s.labels[k] in (label, twin)):
                near = {j: value for j in free if (value := overlap(d.boxes[j], s.boxes[k])) > needed}
                if near:
                    merit = {j: (-1 if short[j] else near[j]) if threshold else d.scores[j] for j in near}
                    free.remove(chosen := max(merit, key=merit.get))
                    hit_scores += [d.scores[chosen]] * bool(counts(s, k) and not short[chosen])
            false += sum(not short[j] and all(overlap(d.boxes[j], r, True) <= needed for r in s.regions) for j in free)
        return sorted(hit_scores, reverse=True), false

    total, (scores, _) = sum(counts(s, k) for s in samples for k in range(len(s.boxes))), run(None)
    precisions, recall = [], 0
    for rank, score in enumerate(scores, 1):
        if rank == len(scores) or (rank + 1) / total - recall >= recall - rank / total:
            hits, false = run(score)
            precisions.append(len(hits) / max(len(hits) + false, 1))
            recall += 1 / 40
    return sum(max(precisions[start:]) for start in range(1, len(precisions))) / 40


def test_kitti_at_each_level(random_case):
    dataset, detections = random_case(0, STREET[:4], images=110, difficult=0, regions="dontcare")
    report = score_detections(dataset, detections, "kitti")
    for label, needed in [(0, 0.7), (1, 0.5)]:
        levels = [(40, 0, 0.15), (25, 1, 0.3), (25, 2, 0.5)]
        expected = [plain_kitti(list(dataset), detections, label, needed, *level) for level in levels]
        assert min(expected) > 0.01
        assert list(report.classes[STREET[label]].details.values()) == pytest.approx(expected, abs=1e-12)
    assert (report.map, report.classes["Van"].ap) == (report.details["moderate"], None)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_bootstrap_draw_scores_as_the_set_with_those_images_repeated(random_case, protocol):
    dataset, detections = random_case(1, STREET, images=60, regions="dontcare")
    rng = np.random.default_rng(0)
    for found in detections:  # no ties, whose order repeating would change
        found.scores[:] = np.sort(rng.random(len(found)))[::-1]
    weights = rng.integers(0, 3, len(dataset))
    drawn, samples = np.repeat(np.arange(len(dataset)), weights), list(dataset)
    repeated = evaluation.Evaluation(
        Dataset(STREET, {"test": [samples[i] for i in drawn]}), [detections[i] for i in drawn]
    )
    score = PROTOCOLS[protocol].score
    tolerance = 1e-3 if protocol == "coco" else 1e-12  # COCO's recall marks are a rounding off the hundredths
    weighted = score(evaluation.Evaluation(dataset, detections)).weighted(weights)
    np.testing.assert_allclose(weighted, score(repeated).ap, atol=tolerance)


def test_the_interval_halves_with_four_times_the_images(random_case):
    small, large = (score_detections(*random_case(2, images=count), "voc12") for count in (100, 400))
    assert all(report.interval[0] < report.map < report.interval[1] for report in (small, large))
    assert np.ptp(small.interval) / np.ptp(large.interval) == pytest.approx(2, abs=0.5)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_model_that_finds_nothing_scores_zero(random_case, protocol):
    dataset, detections = random_case(0, STREET)
    report = score_detections(dataset, [found[:0] for found in detections], protocol)
    assert (report.map, report.interval, report.recommended_score) == (0, (0, 0), None)
