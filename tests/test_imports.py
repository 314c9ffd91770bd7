"""Imports run one way, down the table in docs/architecture.md, and never in a circle."""

import ast
import graphlib
from pathlib import Path

import pixelops

# A module has the rank of the longest name that holds it.
LAYERS = [
    "__init__ __main__ freezing",
    "cli",
    "batch",
    "filters",
    "filters.tiling",
    "filters.recipes",
    "filters.geometry",
    "media",
    "hosts",
    "backend",
    "runtime",
    "model gpu",
    "gpu.planning",
    "gpu.execution",
    "gpu.kernels",
    "gpu.codegen",
    "gpu.graph",
    "gpu.texels",
    "cpu gl",
    "ops",
    "ops.core",
    "limits",
    "support",
]
RANKS = {name: rank for rank, names in enumerate(LAYERS) for name in names.split()}
ROOT = Path(pixelops.__file__).parent
MODULES = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in ROOT.rglob("*.py")}


def names_in(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def longest(name, known):
    return max((each for each in known if f"{name}.".startswith(f"{each}.")), key=len, default=None)


def imports_of(module):
    own = (name.removeprefix("pixelops.") for name in names_in(MODULES[module]) if name.startswith("pixelops."))
    return {longest(name, MODULES) for name in own} - {None}


def test_no_module_imports_from_a_layer_above():
    ranks = {module: RANKS[longest(module, RANKS)] for module in MODULES}
    assert [(module, other) for module in MODULES for other in imports_of(module) if ranks[other] < ranks[module]] == []


def test_there_is_no_circle():
    order = graphlib.TopologicalSorter({module: imports_of(module) for module in MODULES}).static_order()
    assert set(order) == set(MODULES)


def test_no_module_imports_an_oracle():
    names = {name for path in MODULES.values() for name in names_in(path)}
    assert [name for name in names if longest(name, ["onnxruntime", "onnx.reference"])] == []
