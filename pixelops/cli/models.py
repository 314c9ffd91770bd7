"""List the built-in models."""

from __future__ import annotations

import argparse

from pixelops.filters.recipes.catalogue import BUILT_IN


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    for name, description in BUILT_IN.items():
        print(f"{name:11}{description}")
    print("\n`pixelops filter -m` also takes the path of an .onnx file, or hf:owner/repo/file.onnx.")
    return 0
