"""The models that ship with pixelops."""

from __future__ import annotations

import os
from pathlib import Path

from pixelops.errors import ModelError

BUILT_IN = {path.stem: path for path in sorted((Path(__file__).parent / "models").glob("*.onnx"))}


def find_model(name: str) -> Path:
    """The file of a built-in model, or else `name` as a path."""
    path = BUILT_IN.get(name, Path(name))
    if not path.suffix and not os.path.exists(path):
        raise ModelError(f"{name}: no such model. Give the path of an .onnx file, or one of: {', '.join(BUILT_IN)}.")
    return path
