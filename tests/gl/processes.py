"""Runs a test's function in a fresh interpreter, for what a process can set up only once."""

import os
import subprocess
import sys
from pathlib import Path


def run_apart(function, *arguments, **environment):
    """`function` is a module's function, or its full name. Its arguments must be literals."""
    module, name = function.rsplit(".", 1) if isinstance(function, str) else (function.__module__, function.__name__)
    code = f"import {module}; {module}.{name}(*{arguments!r})"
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
