"""Finds a model by its name: built in, on Hugging Face, or a file. Nothing slow is imported until one is needed."""

from __future__ import annotations

import os
from pathlib import Path

from pixelops.support.errors import ModelError

BUILT_IN = {
    "upscale2x": "doubles the width and height of a photo",
    "denoise": "removes grain and sensor noise",
    "dejpeg": "removes the blocks and ringing of a JPEG",
    "sharpen": "an unsharp mask, of radius 1",
    "blur": "a Gaussian blur, of radius 2",
    "edges": "the strength of edges, by Sobel's operator",
}
HUB = "hf:"
TRAINED = Path(__file__).parents[1] / "models"


def find_model(name: str) -> Path | bytes:
    """A model's file, or the model itself if it is built in code."""
    if name in BUILT_IN:
        from pixelops.filters.recipes.classics import CLASSICS

        return CLASSICS[name]() if name in CLASSICS else TRAINED / f"{name}.onnx"
    if name.startswith(HUB):
        from pixelops.filters.recipes.hub import download

        return download(name.removeprefix(HUB))
    if not Path(name).suffix and not os.path.exists(name):
        raise ModelError(
            f"{name!r} is no model. Give an .onnx file, hf:owner/repo/file.onnx, or one of: {', '.join(BUILT_IN)}."
        )
    return Path(name)
