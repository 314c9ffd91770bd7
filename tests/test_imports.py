"""Imports run one way, down the table in docs/architecture.md."""

import ast
from pathlib import Path

import pixelops

LAYERS = [
    {"__init__", "__main__"},
    {"cli"},
    {"batch"},
    {"filters"},
    {"media"},
    {"hosts"},
    {"backend"},
    {"runtime"},
    {"model", "gpu"},
    {"cpu", "gl"},
    {"ops"},
]  # all other modules lie below these
RANKS = {name: rank for rank, names in enumerate(LAYERS) for name in names}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_no_module_imports_from_a_layer_above_or_from_an_oracle():
    root, wrong = Path(pixelops.__file__).parent, []
    for path in root.rglob("*.py"):
        own = RANKS.get(path.relative_to(root).parts[0].removesuffix(".py"), len(LAYERS))
        for name in imports_of(path):
            package, part, *_ = [*name.split("."), ""]
            upward = package == "pixelops" and RANKS.get(part, len(LAYERS)) < own
            if upward or package == "onnxruntime" or name.startswith("onnx.reference"):
                wrong.append(f"{path.relative_to(root)} imports {name}")
    assert wrong == []
