"""Teachers from `transformers`. They need the `teacher` extra, and the default one a download."""

import os
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image

import lmsdet
from lmsdet.core.boxes import iou, pairwise_iou
from lmsdet.core.images import SAMPLE
from lmsdet.labelling.teacher import DEFAULT_TEACHER

needs_torch = pytest.mark.skipif(not find_spec("transformers"), reason="needs the teacher extra")
needs_download = pytest.mark.skipif(not os.environ.get("LMSDET_TEST_TEACHER"), reason="set LMSDET_TEST_TEACHER=1")


@needs_download
def test_the_default_teacher_gives_the_boxes_of_the_library_s_own_pipeline():
    import transformers

    from lmsdet.labelling.hugging_face import HuggingFaceTeacher

    image = Image.open(SAMPLE).resize((560, 560))
    plain = transformers.pipeline("object-detection", DEFAULT_TEACHER, device="cpu")
    plain.image_processor.do_resize = False
    expected = plain(image, threshold=0.97)
    teacher = HuggingFaceTeacher(DEFAULT_TEACHER)
    found = teacher(np.asarray(image), 0.9)
    overlap = pairwise_iou(np.float32([list(each["box"].values()) for each in expected]), found.boxes)
    assert "person" in found.names and len(teacher.classes) == 80
    assert overlap.max(1).min() > 0.95
    assert found.names[overlap.argmax(1)].tolist() == [each["label"] for each in expected]


@needs_download
def test_the_command_labels_a_photo_and_a_small_person_in_a_large_frame(tmp_path, run_lmsdet):
    frame = Image.new("RGB", (2560, 1000), "grey")
    frame.paste(Image.open(SAMPLE).resize((100, 100)), (1900, 300))
    frame.save(tmp_path / "wide.jpg")
    done = run_lmsdet("label", SAMPLE, tmp_path / "wide.jpg", "--classes", "person,sofa", "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    samples = {sample.path.name: sample for sample in lmsdet.read_dataset(tmp_path / "out")}
    astronaut = np.float32([20, 15, 365, 512])
    assert iou(samples["sample.jpg"].boxes, astronaut).max() > 0.8
    assert iou(samples["wide.jpg"].boxes, astronaut * 100 / 512 + (1900, 300, 1900, 300)).max() > 0.5


@needs_torch
def test_a_folder_with_another_kind_of_detector_is_a_teacher(tmp_path):
    """Its heads are set to see a kite in the middle half of any image."""
    import torch
    import transformers

    config = transformers.YolosConfig(
        hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8, num_detection_tokens=1,
        id2label={0: "cat", 1: "kite"},
    )  # fmt: skip
    model = transformers.YolosForObjectDetection(config)
    for head, bias in ((model.class_labels_classifier, [0.0, 9, 0]), (model.bbox_predictor, [0.0] * 4)):
        head.layers[-1].weight.data.zero_()
        head.layers[-1].bias.data = torch.tensor(bias)
    model.save_pretrained(tmp_path / "own")
    transformers.YolosImageProcessor().save_pretrained(tmp_path / "own")
    Image.new("RGB", (400, 200)).save(tmp_path / "sky.png")
    (sample,) = data = lmsdet.label(tmp_path / "sky.png", out=tmp_path / "out", teacher=tmp_path / "own")
    assert data.classes[sample.labels[0]] == "kite" and sample.boxes.tolist() == [[100, 50, 300, 150]]


@needs_torch
def test_no_network_and_no_cached_teacher_is_one_message(tmp_path, run_lmsdet):
    done = run_lmsdet("label", SAMPLE, "--out", tmp_path / "out", HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path))
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1
    assert "could not be downloaded" in done.stderr and not (tmp_path / "out").exists()


def test_without_the_extra_the_message_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "lmsdet.labelling.hugging_face", raising=False)
    with pytest.raises(lmsdet.LmsdetError, match=r"\[teacher\]"):
        lmsdet.label(SAMPLE, out=tmp_path)
