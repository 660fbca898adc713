import json
import os
import subprocess
import sys

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import settings
from PIL import Image, ImageDraw

import lmsdet

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"  # a test's few steps take less time than optimising them would

SHAPES = ("disc", "square")


def draw_shapes(folder, count, seed, names=SHAPES):
    """A VOC tree of red discs and blue squares on noise, with the last quarter as its validation split."""
    rng = np.random.default_rng(seed)
    for name in ("JPEGImages", "Annotations", "ImageSets/Main"):
        (folder / name).mkdir(parents=True)
    for index in range(count):
        image = Image.fromarray(rng.integers(90, 150, (96, 128, 3), np.uint8))
        objects = ""
        for left in (0, 64):
            side, label = int(rng.integers(28, 50)), int(rng.integers(2))
            x, y = left + int(rng.integers(64 - side)), int(rng.integers(96 - side))
            draw = ImageDraw.Draw(image)
            (draw.rectangle if label else draw.ellipse)((x, y, x + side - 1, y + side - 1), ("red", "blue")[label])
            objects += (
                f"<object><name>{names[label]}</name><bndbox><xmin>{x + 1}</xmin><ymin>{y + 1}</ymin>"
                f"<xmax>{x + side}</xmax><ymax>{y + side}</ymax></bndbox></object>"
            )
        image.save(folder / f"JPEGImages/{index}.jpg", quality=95)
        (folder / f"Annotations/{index}.xml").write_text(f"<annotation>{objects}</annotation>")
    for split, members in (("train", range(count * 3 // 4)), ("val", range(count * 3 // 4, count))):
        (folder / f"ImageSets/Main/{split}.txt").write_text("".join(f"{index}\n" for index in members))
    return folder


@pytest.fixture(scope="session")
def shapes_drawer():
    return draw_shapes


@pytest.fixture(scope="session")
def shapes_folder(tmp_path_factory):
    return draw_shapes(tmp_path_factory.mktemp("shapes"), 32, seed=0)


@pytest.fixture(scope="session")
def shapes(shapes_folder):
    return lmsdet.read_dataset(shapes_folder)


@pytest.fixture(scope="session")
def fitted(shapes, tmp_path_factory, worker_id):
    """The zoo's lms-fast, fitted to the shapes, and its history. Workers share it, and tests must not change it."""
    own = tmp_path_factory.getbasetemp()
    folder = own if worker_id == "master" else own.parent
    model_file, history_file = folder / "fitted.keras", folder / "fitted.json"
    with FileLock(folder / "fitted.lock"):
        if history_file.exists():
            return lmsdet.load(model_file), json.loads(history_file.read_text())
        model, history = fit_as_in_the_readme(shapes)
        model.save(model_file)
        history_file.write_text(json.dumps(history))
    return model, history


def fit_as_in_the_readme(shapes):
    import keras

    keras.utils.set_random_seed(0)
    model = lmsdet.zoo.load("lms-fast", classes=shapes.classes, size=(128, 96))
    history = model.fit(
        shapes["train"], validation_data=shapes["val"], epochs=30, batch_size=8, validation_freq=15, verbose=0
    )
    return model, history.history


@pytest.fixture(scope="session")
def run_lmsdet():
    """Runs the command line in a process of its own."""

    def run(*arguments, **environment):
        command = [sys.executable, "-m", "lmsdet", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)

    return run


@pytest.fixture
def tiny(monkeypatch):
    """An untrained model of two layers, for the shapes."""
    import keras
    from tiny import TINY

    from lmsdet.networks.architectures import ARCHITECTURES

    monkeypatch.setitem(ARCHITECTURES, "tiny", TINY)
    keras.utils.set_random_seed(0)
    return lmsdet.zoo.build("tiny", SHAPES, pretrained=False, size=64)
