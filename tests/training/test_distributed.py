import json
import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from tiny import TINY_LMSDET

import lmsdet
from lmsdet.core.spec import ModelSpec
from lmsdet.training.batches import Batches
from lmsdet.training.distributed import Cluster


def test_the_processes_rows_make_up_one_process_s_batch(shapes):
    def batch(*cluster):
        spec = ModelSpec("none", shapes.classes, (64, 48), "aligned")
        return Batches(spec, shapes["train"], lmsdet.Recipe(batch_size=6), Cluster(*cluster)).make(5)

    for whole, *parts in zip(batch(), *(batch(rank, 3, 3) for rank in range(3)), strict=True):
        np.testing.assert_array_equal(np.concatenate(parts), whole)
    with pytest.raises(lmsdet.LmsdetError, match="multiple of the 4 devices"):
        batch(0, 1, 4)


def train(data, out, *options, **environment):
    """Two epochs, unless `options` say more, of a network with live batch norms. Returns each one's logs."""
    command = [*TINY_LMSDET, "train", data, "--out", out]
    command += ["--model", "tiny", "--weights", "random", "--epochs", "2", "--json", *options]
    environment |= {"KERAS_BACKEND": "jax"}
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, timeout=300)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["history"]


def check_cluster(expected, data, folders, *options):
    """Two processes of two devices each reach the `expected` history."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"

    def member(rank, out):
        return train(data, out, "--team", address, "2", rank, *options, JAX_NUM_CPU_DEVICES="2")

    with ThreadPoolExecutor(2) as pool:
        for history in pool.map(member, "01", folders):
            for key in ("loss", "val_loss"):
                assert history[-1][key] == pytest.approx(expected[-1][key], rel=1e-4)


@pytest.fixture(scope="module", autouse=True)
def compiled_once(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path_factory.mktemp("compiled")))
        patch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
        yield


@pytest.fixture(scope="module")
def alone(shapes_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    return SimpleNamespace(folder=folder, history=train(shapes_folder, folder))


def test_a_cluster_reaches_the_loss_of_one_process(alone, shapes_folder, tmp_path):
    """Each is given a folder of its own, to show that only the first writes."""
    check_cluster(alone.history, shapes_folder, [tmp_path / "0", tmp_path / "1"])
    assert (tmp_path / "0/best.keras").exists() and not (tmp_path / "1").exists()


def test_a_cluster_resumes_a_run_as_one_process_does(alone, shapes_folder, tmp_path):
    own, shared = (shutil.copytree(alone.folder, tmp_path / name) for name in ("own", "shared"))
    check_cluster(train(shapes_folder, own, "--epochs", "3"), shapes_folder, [shared, shared], "--epochs", "3")
    assert json.loads((shared / "history.json").read_text())[:-1] == alone.history


def test_mixed_precision_reaches_about_the_same_loss(alone, shapes_folder, tmp_path):
    history = train(shapes_folder, tmp_path, "--mixed-precision")
    assert 1e-6 < abs(history[-1]["val_loss"] / alone.history[-1]["val_loss"] - 1) < 0.05
