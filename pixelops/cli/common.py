"""What the commands share: the device options, file names as people type them, the console and signals."""

from __future__ import annotations

import argparse
import glob
import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from pixelops.support.errors import InputError
from pixelops.support.text import printable


def add_device_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        choices=["gpu", "cpu"],
        help="gpu always means shaders (default: the GPU, or NumPy where OpenGL is missing or in software)",
    )
    parser.add_argument("--precision", choices=["fp32", "fp16"], default="fp32", help="GPU storage (default: fp32)")


def expanded(names: Iterable[str]) -> list[str]:
    """File names with `~`, `*` and `?` filled in, which Windows's shells leave to the program."""
    found = []
    for name in names:
        path = name if os.path.lexists(name) else os.path.expanduser(name)
        if os.path.lexists(path) or not {"*", "?"} & set(path):
            found.append(path)
        elif matches := sorted(glob.glob(path.replace("[", "[[]"))):  # on Windows a bracket is a plain character
            found += matches
        else:
            raise InputError(f"No file matches {name}.")
    return found


def tolerate_any_encoding() -> None:
    """What the encoding of standard output lacks is escaped, as on standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """A request to end, or a terminal that closes, cleans up as Ctrl-C does. The exit status is the shell's for it."""

    def stop(number: int, _: object) -> None:
        raise SystemExit(128 + number)

    names = ("SIGTERM", "SIGHUP", "SIGBREAK") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    numbers = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]  # `nohup` ignores one
    for number in numbers:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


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
