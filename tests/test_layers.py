"""The package's layers: which part may import which, and what may import Keras."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

import lmsdet

ORDER = ["core", "data", "runtime", "evaluation", "video", "labelling", "networks", "training", "model", "pruning",
         "callbacks", "exporters", "zoo", "api", "cli"]  # fmt: skip
HEAVY = {"keras", "tensorflow", "jax"}


def imports():
    root = Path(lmsdet.__file__).parent
    for path in root.rglob("*.py"):
        part = path.relative_to(root).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_bytes())):
            if part in ORDER and isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((path, part, (prefix + alias.name).split(".")) for alias in node.names)


def test_imports_point_one_way():
    inner = [
        (path, part, name[1]) for path, part, name in imports() if name[0] == "lmsdet" and set(name[1:2]) & set(ORDER)
    ]
    assert len(inner) > 100
    assert [(path, target) for path, part, target in inner if ORDER.index(target) > ORDER.index(part)] == []


def test_the_parts_for_a_small_device_never_import_keras():
    light = ORDER[: ORDER.index("networks")]
    assert [path for path, part, name in imports() if part in light and name[0] in HEAVY] == []


def loaded_after(code):
    script = f"import sys, lmsdet\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_detecting_with_a_zoo_name_loads_no_framework():
    loaded = loaded_after("from lmsdet.core.images import SAMPLE; lmsdet.Detector('lms-fast')(SAMPLE).plot()")
    assert "ai_edge_litert" in loaded
    assert not loaded & HEAVY


def test_help_loads_not_even_numpy():
    loaded = loaded_after("from lmsdet.cli import lmsdet as group; group(['--help'], standalone_mode=False)")
    assert "lmsdet.cli.train" in loaded
    assert "numpy" not in loaded


def test_every_public_function_has_a_signature_that_help_can_read():
    """Annotations are evaluated when they are read, which fails on a name that was imported for type checks only."""
    members = [getattr(lmsdet, name) for name in dir(lmsdet)] + list(vars(lmsdet.zoo).values())
    signatures = [inspect.signature(member) for member in members if inspect.isfunction(member)]
    assert any("DetectionModel" in str(signature) for signature in signatures)
