"""List the models that have names, and which of them are downloaded."""

from __future__ import annotations

import argparse

from pixelops.support.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    from pixelops.filters.recipes.catalogue import TRAINED, offered
    from pixelops.filters.recipes.downloads import is_downloaded
    from pixelops.support.folders import models_folder

    rows = [("NAME", "JOB", "SIZE", "LICENCE", "DOWNLOADED")]
    for name, recipe in offered().items():
        size = sum(file.bytes for file in recipe.files) or sum(x.stat().st_size for x in TRAINED.glob(f"{name}*.onnx"))
        held = ("yes" if is_downloaded(recipe.files) else "no") if recipe.files else "built in"
        shown = f"{size / 1e6:.2f} MB" if size else "-"
        rows.append((name, recipe.job, shown, recipe.licence or "MIT", held + ", untested" * (not recipe.tested)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    print(
        f"\nA model is downloaded on first use, to {printable(models_folder())} (set PIXELOPS_MODELS to change that).\n"
        "Untested: its recipe follows its author's code, but we could not run it with its real weights.\n"
        "`pixelops filter -m` also takes an .onnx, .param, .pth or .safetensors file, or hf:owner/repo/file.onnx."
    )
    return 0
