"""Run a Python program with pixelops in the place of onnxruntime."""

from __future__ import annotations

import argparse
import os
import sys

from pixelops.support.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] (SCRIPT | COMMAND | -m MODULE) [ARGUMENT ...]"
    parser.add_argument("-m", dest="module", action="store_true", help="run a module, as `python -m` does")
    parser.add_argument(
        "program", nargs=argparse.REMAINDER, help="a script, an installed command or a module, then its own arguments"
    )


def run(args: argparse.Namespace) -> int:
    """The program gets a process of its own, so its `__main__`, signals and exit status are as under `python`."""
    from pixelops.runtime.stand_in.installing import install

    words = args.program[1:] if args.program[:1] == ["--"] else args.program
    if not words:
        raise InputError("Give a script, a command or -m MODULE to run.")
    command = [*([sys.executable, "-m", words[0]] if args.module else _starter(words[0])), *words[1:]]
    install()
    try:
        if os.name == "nt":  # its exec would give the prompt back at once
            return _wait_for(command)
        os.execv(command[0], command)
    except OSError as error:
        raise InputError(f"Cannot start {words[0]}: {error.strerror}.") from error


def _starter(name: str) -> list[str]:
    import shutil
    import sysconfig

    if os.path.isfile(name) or os.path.isfile(os.path.join(name, "__main__.py")):
        return [sys.executable, "--", name]
    # This environment's own commands come first, whether or not it is activated.
    if found := shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name):
        return [found]
    raise InputError(f"There is no script or command {name}. For a module, put -m before it.")


def _wait_for(command: list[str]) -> int:
    import signal
    import subprocess

    with subprocess.Popen(command) as child:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the child too, which decides what it means
        return child.wait()
