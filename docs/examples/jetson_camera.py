"""Print what a camera sees, a JSON line a frame: python3 jetson_camera.py MODEL.onnx [CAMERA or FILE]

For a file from `lmsdet export MODEL model.onnx --for jetson`. Runs on JetPack 4's Python 3.6, with its
OpenCV and ONNX Runtime, and without lmsdet.
"""

import json
import sys

import cv2
import numpy as np
import onnxruntime

SCORE, OVERLAP = 0.4, 0.5

session = onnxruntime.InferenceSession(sys.argv[1], providers=onnxruntime.get_available_providers())
spec = json.loads(session.get_modelmeta().custom_metadata_map["lmsdet-spec"])
source = sys.argv[2] if len(sys.argv) > 2 else "0"
camera = cv2.VideoCapture(int(source) if source.isdigit() else source)
if not camera.isOpened():
    sys.exit(f"{source} can't be opened. Give a camera's number, a GStreamer pipeline or a file.")

while camera.grab():
    frame = camera.retrieve()[1]
    pixels = cv2.resize(frame, tuple(spec["size"]))
    if spec["greyscale"]:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)[..., None].repeat(3, -1)
    boxes, scores = session.run(["boxes", "scores"], {"image": pixels[None, ..., ::-1].astype(np.float32)})
    size = np.tile(frame.shape[1::-1], 2)
    boxes, scores, found = np.clip(boxes[0] * size / np.tile(spec["size"], 2), 0, size), scores[0], []
    for label in np.flatnonzero(scores.max(0) >= SCORE):
        rows = np.flatnonzero(scores[:, label] >= SCORE)
        rectangles = np.hstack([boxes[rows, :2], boxes[rows, 2:] - boxes[rows, :2]])
        for row in rows[np.ravel(cv2.dnn.NMSBoxes(rectangles.tolist(), scores[rows, label].tolist(), 0, OVERLAP))]:
            found.append(
                {"name": spec["classes"][label], "score": float(scores[row, label]), "box": boxes[row].tolist()}
            )
    print(json.dumps(sorted(found, key=lambda entry: -entry["score"])), flush=True)
