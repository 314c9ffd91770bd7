"""Puts the stand-in ahead of onnxruntime. It is a folder on the import path, so child processes inherit it."""

from __future__ import annotations

import os
import sys
import warnings

SITE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "site")


def install() -> None:
    """From now on `import onnxruntime` gives pixelops's stand-in, here and in the processes that this one starts."""
    sys.path[:] = _site_first(sys.path)
    inherited = os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(_site_first(inherited.split(os.pathsep) if inherited else []))
    earlier = sys.modules.get("onnxruntime")
    if hasattr(earlier, "__pixelops__"):
        return
    for name in [name for name in sys.modules if name.partition(".")[0] == "onnxruntime"]:
        del sys.modules[name]
    if earlier:
        message = "The modules that have already imported onnxruntime keep it. Call pixelops.install() before them."
        warnings.warn(message, RuntimeWarning, stacklevel=2)


def _site_first(folders: list[str]) -> list[str]:
    return [SITE, *(folder for folder in folders if folder != SITE)]
