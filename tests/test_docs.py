"""Runs the examples in the README and the docs as they are written, but for their length.

They run among small made-up files of the names that they use. `zoo.load` gives a network of two layers, so that
an epoch takes a moment; `Detector` runs the zoo's real files, and `lms-fast` is the teacher.
"""

import re
import shlex
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from tiny import TINY

import lmsdet
from lmsdet import cli
from lmsdet.core.cards import Card
from lmsdet.core.images import SAMPLE
from lmsdet.labelling.teacher import PipelineTeacher
from lmsdet.networks.architectures import ARCHITECTURES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NEEDS_EQUIPMENT = ("watch 0", "--config site.yaml", "--team")  # cameras or other machines: only the options are checked


@pytest.fixture(scope="module")
def files(tmp_path_factory, shapes_drawer):
    folder = tmp_path_factory.mktemp("examples")
    sets = {"cells": ("RBC", "WBC"), "railway": ("person", "train")}
    sets |= {"kitti": ("Car", "Person_sitting"), "dashcam": ("Van", "Cyclist")}
    for seed, (name, classes) in enumerate(sets.items()):
        shapes_drawer(folder / name, 8, seed, classes)
    (folder / "cells/ImageSets/Main/train.txt").write_text("0\n1\n2\n3\n")
    (folder / "cells/ImageSets/Main/test.txt").write_text("4\n5\n")
    (folder / "photos").mkdir()
    for name in ("street.jpg", "slide.jpg", "photo.jpg", "photos/a.jpg"):
        shutil.copy(SAMPLE, folder / name)
    for name in ("yard.mp4", "gate.mp4"):
        with av.open(folder / name, "w") as video:
            stream = video.add_stream("mpeg4", 10, width=512, height=512)
            for frame in [*(av.VideoFrame.from_image(Image.open(SAMPLE)) for _ in range(10)), None]:
                video.mux(stream.encode(frame))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(ARCHITECTURES, "tiny", TINY)
        model = lmsdet.zoo.build("tiny", sets["cells"], pretrained=False)
        lmsdet.zoo.write_weights(model, folder / "tiny.npz")
        model.save(folder / "cells.keras")
        lmsdet.export(model, folder / "cells.tflite")
    return folder


SHORTER = {  # patterns, and what takes their place
    r"--minutes 5": "--minutes 0.02",
    r"--qat|--sparsity": r"--steps 10 \g<0>",
    r"lmsdet train(?!.*--minutes)": r"\g<0> --epochs 2",
    r"lmsdet prune": r"\g<0> --epochs 1 --max-rounds 1",
    r"\bepochs=\d+": "epochs=2",
    r"\bmax_drop=": r"epochs=1, max_rounds=1, \g<0>",
}


def shortened(block):
    for pattern, replacement in SHORTER.items():
        block = re.sub(pattern, replacement, block)
    return block


def run_commands(block):
    for line in block.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        for word in words:
            assert not word.startswith(("benchmarks/", "recipes/", "zoo/", ".ci/")) or (ROOT / word).exists(), line
        if words[:1] != ["lmsdet"]:
            continue
        if any(part in line for part in NEEDS_EQUIPMENT):
            cli.lmsdet.get_command(None, words[1]).make_context(words[1], words[2:])
        else:
            result = CliRunner().invoke(cli.lmsdet, words[1:], catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"


def examples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "here"))
    monkeypatch.setitem(ARCHITECTURES, "tiny", TINY)
    monkeypatch.setattr(Card, "weights", Path("tiny.npz"))
    monkeypatch.setattr("lmsdet.cli.options.use_onednn", lambda: None)
    monkeypatch.setattr("lmsdet.api.label._open_teacher", lambda name: (PipelineTeacher(lmsdet.Detector()), name))
    if page.name == "evaluating.md":
        Path("runs/cells").mkdir(parents=True)
        shutil.copy("cells.keras", "runs/cells/best.keras")
    earlier = {  # what a page takes from the pages before it, or from its reader
        "lmsdet": lmsdet,
        "data": lmsdet.read_dataset("cells"),
        "model": lmsdet.load("cells.keras"),
        "paths": ["street.jpg", "slide.jpg"],
        "kitti": lmsdet.read_dataset("kitti"),
        "dashcam": lmsdet.read_dataset("dashcam"),
        "other": lambda pixels: (np.float32([[0, 0, 30, 30]]), np.float32([0.5]), np.array([0])),
        "classes": ("RBC", "WBC"),
    }
    for language, block in examples(page):
        if language == "sh":
            run_commands(shortened(block))
        else:
            exec(compile(shortened(block), page.name, "exec"), earlier)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
