"""What the commands share: the device options, and a line on standard error."""

from __future__ import annotations

import argparse
import sys

from pixelops.text import printable


def add_device_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        choices=["gpu", "cpu"],
        help="gpu always means shaders (default: the GPU, or NumPy where OpenGL is missing or in software)",
    )
    parser.add_argument("--precision", choices=["fp32", "fp16"], default="fp32", help="GPU storage (default: fp32)")


def report(message: object) -> None:
    print(f"pixelops: {printable(message)}", file=sys.stderr)
