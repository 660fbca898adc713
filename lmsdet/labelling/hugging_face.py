"""Any object detector of `transformers` as a teacher."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
import torch
import transformers
from httpx2 import HTTPError
from huggingface_hub.errors import HFValidationError
from safetensors import SafetensorError

from lmsdet.core.boxes import area, clip
from lmsdet.core.detections import Detections
from lmsdet.core.errors import ModelError
from lmsdet.core.threads import core_count
from lmsdet.labelling.teacher import SIGMOID_THRESHOLDS, SOFTMAX_THRESHOLDS
from lmsdet.runtime import windows

LEAST_SIDE = 560  # a smaller image is enlarged to this many pixels, squared
LARGEST_VIEW = (1066, 800)  # about what DETR learnt on; a frame of more pixels is searched in tiles too
SAME_OBJECT = 0.5  # IoU
MOST_WORKERS = 4  # more would wait for the interpreter's lock, so each gets more threads instead
NORM_EPSILON = 1e-5  # of DETR's frozen batch norms
SOFTMAX_MODELS = ("detr", "table-transformer", "yolos")
# COCO numbers these classes but has no box of them, so a model that lists all 91 never finds one.
NEVER_LEARNT = {"street sign", "hat", "shoe", "eye glasses", "plate", "mirror", "window", "desk", "door", "blender"}


class HuggingFaceTeacher:
    """`name` is a repository on huggingface.co, or a folder. No code from either runs."""

    def __init__(self, name: str) -> None:
        self.processor, self.model = _load(name)
        config = self.model.config
        names = _class_names(config.id2label)
        self.classes = tuple(dict.fromkeys(names.values()))
        self.places = {label: self.classes.index(name) for label, name in names.items()}
        self.thresholds = SOFTMAX_THRESHOLDS if config.model_type in SOFTMAX_MODELS else SIGMOID_THRESHOLDS
        self.workers = min(core_count(), MOST_WORKERS)
        self._own = threading.local()
        if torch.cuda.is_available():
            self.model.to("cuda")
        elif config.model_type == "detr":
            _speed_up_detr(self.model)

    def __call__(self, pixels: np.ndarray, score: float) -> Detections:
        if not hasattr(self._own, "threads"):
            self._own.threads = max(core_count() // self.workers, 1)
            torch.set_num_threads(self._own.threads)
        frame = pixels.shape[1], pixels.shape[0]
        large = math.prod(frame) > math.prod(LARGEST_VIEW) or max(frame) > 2 * max(LARGEST_VIEW)
        tile = windows.default_tile(frame, LARGEST_VIEW) if large else frame
        return windows.search(
            lambda part: self._detect(part, score), pixels, windows.tile_windows(frame, tile), SAME_OBJECT
        )

    def _detect(self, pixels: np.ndarray, score: float) -> Detections:
        height, width = pixels.shape[:2]
        fixed_size = not self.processor.size.get("shortest_edge")
        options = {} if fixed_size else {"size": _input_size(width, height)}
        image = torch.tensor(pixels).permute(2, 0, 1)
        inputs = self.processor(image, input_data_format="channels_first", return_tensors="pt", **options)
        with torch.inference_mode():
            outputs = self.model(**inputs.to(self.model.device))
            (found,) = self.processor.post_process_object_detection(outputs, score, [(height, width)])
        boxes = clip(found["boxes"].numpy(force=True), width, height)
        labels = np.array([self.places.get(label, -1) for label in found["labels"].tolist()], int)
        detections = Detections(boxes, found["scores"].numpy(force=True), labels, self.classes)
        return detections[(labels >= 0) & (area(boxes) > 0)]


def _input_size(width: int, height: int) -> dict[str, int]:
    """In the image's own shape. The processor's default of 800 pixels on the short side is 3 times the work."""
    side = math.sqrt(width * height)
    scale = np.clip(side, LEAST_SIDE, math.sqrt(math.prod(LARGEST_VIEW))) / side
    return {"width": max(round(width * scale), 32), "height": max(round(height * scale), 32)}


def _class_names(id2label: dict[int, str]) -> dict[int, str]:
    unused = {"N/A", *NEVER_LEARNT} if len(id2label) == 91 and id2label[1] == "person" else {"N/A"}
    return {label: name for label, name in sorted(id2label.items()) if name not in unused}


def _load(name: str) -> tuple[Any, Any]:
    try:
        with _quietly():
            model = transformers.AutoModelForObjectDetection.from_pretrained(name, trust_remote_code=False)
            processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    except (OSError, HFValidationError, HTTPError, SafetensorError) as error:
        raise ModelError(
            f"The teacher {name} is not on this machine, and could not be downloaded from huggingface.co. "
            "Check the name and the connection, or give a folder that holds it, or a zoo model such as lms-fast."
        ) from error
    except ValueError as error:
        raise ModelError(
            f"{name} is not an object detector that transformers knows. Give one, or an lmsdet model."
        ) from error
    return processor, model.eval()


@contextmanager
def _quietly() -> Iterator[None]:
    """Loading DETR reports counters that it does not use, as though they were a fault."""
    before = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(before)


def _speed_up_detr(model: Any) -> None:
    """Fold each batch norm into its convolution, and compute in bfloat16 where the processor has it."""
    for parent in list(model.modules()):
        for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, torch.nn.Conv2d) and hasattr(norm, "running_var"):
                conv.weight, conv.bias = torch.nn.utils.fuse_conv_bn_weights(
                    conv.weight, conv.bias, norm.running_mean, norm.running_var, NORM_EPSILON, norm.weight, norm.bias
                )
                setattr(parent, name, torch.nn.Identity())
    model.to(memory_format=torch.channels_last)
    if torch.cpu.get_capabilities().get("avx512_bf16"):
        model.model.bfloat16()
        model.model.register_forward_pre_hook(lambda _, inputs: (inputs[0].bfloat16(), *inputs[1:]))
        for head in (model.bbox_predictor, model.class_labels_classifier):  # bfloat16 would round a box by 2 pixels
            head.register_forward_pre_hook(lambda _, inputs: (inputs[0].float(),))
