"""Runs a test's function in a fresh interpreter, for what a process can set up only once."""

import os
import subprocess
import sys
from pathlib import Path


def run_apart(function, *arguments, **environment):
    """The function must be importable, and its arguments literals."""
    code = f"import {function.__module__} as module; module.{function.__name__}(*{arguments!r})"
    done = subprocess.run(
        [sys.executable, "-X", "faulthandler", "-c", code],
        cwd=Path(__file__).parents[2],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Exception ignored" not in done.stderr, done.stderr
