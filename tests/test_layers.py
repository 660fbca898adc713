"""The package's layers: which part may import which, and what may import Keras."""

import ast
import inspect
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import lmsdet

ORDER = ["core", "video", "data", "runtime", "evaluation", "monitoring", "labelling", "networks", "training", "model",
         "pruning", "callbacks", "exporters", "zoo", "api", "cli"]  # fmt: skip
HEAVY = {"keras", "tensorflow", "jax", "torch"}
ROOT = Path(lmsdet.__file__).parent
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imported_by(module):
    """Also inside functions and for type checks."""
    for node in ast.walk(ast.parse(MODULES[module].read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in inner)


def layer(module):
    return ORDER.index(module.split(".")[1])


IMPORTS = {module: set(imported_by(module)) for module in MODULES.keys() - {"lmsdet", "lmsdet.__main__"}}
OWN_IMPORTS = {module: names & IMPORTS.keys() for module, names in IMPORTS.items()}


def test_imports_point_one_way():
    pairs = [(module, name) for module, names in OWN_IMPORTS.items() for name in names]
    assert len(pairs) > 100
    assert [(module, name) for module, name in pairs if layer(name) > layer(module)] == []


def test_no_imports_run_in_a_circle():
    assert len(list(TopologicalSorter(OWN_IMPORTS).static_order())) == len(IMPORTS)  # it raises on a cycle


def test_the_parts_for_a_small_device_never_import_a_framework():
    light = [module for module in IMPORTS if layer(module) <= ORDER.index("monitoring")]
    assert [(module, name) for module in light for name in IMPORTS[module] if name.split(".")[0] in HEAVY] == []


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
