"""What the commands share: the device options, and printing that names from outside cannot disturb."""

from __future__ import annotations

import argparse
import sys


def add_device_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        choices=["gpu", "cpu"],
        help="gpu always means shaders (default: the GPU, or NumPy where OpenGL is missing or in software)",
    )
    parser.add_argument("--precision", choices=["fp32", "fp16"], default="fp32", help="GPU storage (default: fp32)")


def printable(text: object) -> str:
    """`text` on one line, with control characters escaped: file and tensor names may hold terminal commands."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(text))


def report(message: object) -> None:
    print(f"pixelops: {printable(message)}", file=sys.stderr)
