"""What the commands share: the device options, and a line on standard error."""

from __future__ import annotations

import argparse
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pixelops.support.text import printable


def add_device_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        choices=["gpu", "cpu"],
        help="gpu always means shaders (default: the GPU, or NumPy where OpenGL is missing or in software)",
    )
    parser.add_argument("--precision", choices=["fp32", "fp16"], default="fp32", help="GPU storage (default: fp32)")


def report(message: object) -> None:
    print(f"pixelops: {printable(message)}", file=sys.stderr)


@contextmanager
def held_notices() -> Iterator[list[str]]:
    """Collects what is logged, for the command to say once it is under way: a failure is then its only line."""
    notices: list[str] = []

    class Holder(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            notices.append(record.getMessage())

    logger, holder = logging.getLogger("pixelops"), Holder(logging.WARNING)
    logger.addHandler(holder)
    try:
        yield notices
    finally:
        logger.removeHandler(holder)
