"""One detector in a process of its own, driven by JSON lines: python peers.py KIND THREADS FILE...

A process each gives true start-up times and peak memory, and lets a peer use another Python. A detector is a
function from an RGB frame and a least score, to rows of (name, score, box).
"""

import json
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

Rows = list[tuple[str, float, list[float]]]
Detect = Callable[[np.ndarray, float], Rows]

VOC = "aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike person pottedplant sheep sofa train tvmonitor".split()  # noqa: E501, SIM905 # fmt: skip
COCO_AS_VOC = {"airplane": "aeroplane", "motorcycle": "motorbike", "couch": "sofa", "potted plant": "pottedplant",
               "dining table": "diningtable", "tv": "tvmonitor"}  # fmt: skip
KITTI_AS_VOC = {"Car": "car", "Pedestrian": "person", "Cyclist": "person"}
SCORE = 0.4


def read_rgb(path: str | Path) -> np.ndarray:
    return np.asarray(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB))


def as_detections(rows: Rows, classes: Sequence[str]) -> Any:
    """The rows of these `classes`, as `lmsdet.Detections`."""
    import lmsdet

    rows = sorted((row for row in rows if row[0] in classes), key=lambda row: -row[1])
    names, scores, boxes = zip(*rows, strict=True) if rows else ((), (), ())
    labels = np.array([classes.index(name) for name in names], int)
    return lmsdet.Detections(np.reshape(boxes, (-1, 4)), np.array(scores), labels, tuple(classes))


def ours(threads: int, model: str, tile: str = "") -> Detect:
    import lmsdet

    detector = lmsdet.Detector(model, threads)
    return lambda frame, score: [(name, value, list(box)) for name, value, box in detector(frame, score, bool(tile))]


def stock(threads: int, model: str, labels: str) -> Detect:
    """TensorFlow's stock TFLite detector: COCO classes, and 10 boxes at most."""
    from ai_edge_litert.interpreter import Interpreter

    names = [COCO_AS_VOC.get(name, name) for name in Path(labels).read_text().splitlines()[1:]]
    interpreter = Interpreter(model, num_threads=threads)
    interpreter.allocate_tensors()
    image, outputs = interpreter.get_input_details()[0], [out["index"] for out in interpreter.get_output_details()]

    def detect(frame: np.ndarray, score: float) -> Rows:
        interpreter.set_tensor(image["index"], cv2.resize(frame, image["shape"][2:0:-1])[None])
        interpreter.invoke()
        boxes, classes, scores, _ = (interpreter.get_tensor(index)[0] for index in outputs)
        boxes = boxes[:, [1, 0, 3, 2]].clip(0, 1) * (frame.shape[1::-1] * 2)
        return [(names[int(classes[i])], float(scores[i]), boxes[i].tolist()) for i in np.flatnonzero(scores >= score)]

    return detect


def darknet(threads: int, config: str, weights: str) -> Detect:
    """A Darknet model of the VOC classes at 320 x 320, on OpenCV 4's `dnn`."""
    # OpenCV drops scores under 0.2 unless the config says otherwise, which would cost the peer points of mAP.
    text = Path(config).read_bytes().replace(b"[yolo]", b"[yolo]\nthresh=0.001")
    layers = cv2.dnn.readNet("darknet", np.fromfile(weights, np.uint8), np.frombuffer(text, np.uint8))
    network = cv2.dnn.DetectionModel(layers)
    network.setInputParams(1 / 255, (320, 320))

    def detect(frame: np.ndarray, score: float) -> Rows:
        found = zip(*network.detect(frame, score, 0.45), strict=True)
        return [
            (VOC[label], float(value), [float(v) for v in (x, y, x + w, y + h)]) for label, value, (x, y, w, h) in found
        ]

    return detect


KINDS: dict[str, Callable[..., Detect]] = {"ours": ours, "stock": stock, "darknet": darknet}


def serve(kind: str, threads: str, *files: str) -> None:
    cv2.setNumThreads(int(threads))
    detect = KINDS[kind](int(threads), *files)
    for line in sys.stdin:
        request = json.loads(line)
        frame = read_rgb(request["picture"])
        answer: dict[str, Any] = {"seconds": []}
        for _ in range(request.get("repeats", 1)):
            start = time.perf_counter()
            answer["rows"] = detect(frame, request.get("score", SCORE))
            answer["seconds"].append(time.perf_counter() - start)
        print(json.dumps(answer | {"peak_mib": peak_mib()}), flush=True)


def peak_mib() -> float:
    """Linux's `ru_maxrss` starts at the parent's size, so this reads the process's own figure."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) / 1024


if __name__ == "__main__":
    serve(*sys.argv[1:])
