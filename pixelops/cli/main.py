"""Run ONNX models on OpenGL fragment shaders."""

from __future__ import annotations

import argparse
import atexit
import gc
import importlib
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from pixelops.cli.common import report, tolerate_any_encoding
from pixelops.support.errors import PixelOpsError
from pixelops.support.text import printable

# Each is a module here with `add_arguments(parser)` and `run(args)`. Only `run` may import anything slow.
COMMANDS = {
    "filter": "apply a model to pictures, videos and folders",
    "models": "list the built-in models",
    "run": "run a model on .npy inputs",
    "exec": "run a Python program with pixelops in the place of onnxruntime",
    "inspect": "show a model's inputs, outputs and operators",
    "bench": "time a model, run by run and draw by draw",
    "doctor": "show and test this machine's OpenGL drivers",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)}. See `{self.prog} --help`.\n")


def main(arguments: Sequence[str] | None = None) -> int:
    tolerate_any_encoding()
    parser = Parser(prog="pixelops", description=__doc__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        module = importlib.import_module(f"pixelops.cli.{name}")
        command = commands.add_parser(name, help=summary, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    args = parser.parse_args(arguments)
    atexit.register(gc.freeze)  # or Python would end with a search for garbage, which takes as long as a small picture
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: report(message)
            return args.run(args)
    except PixelOpsError as error:
        report(error)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader has all it wants, as `head` does
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115 (or Python would flush again as it exits)
        return 141
