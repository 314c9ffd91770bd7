"""Optional dependencies."""

from __future__ import annotations

import importlib
from types import ModuleType

from pixelops.support.errors import PixelOpsError


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import `module`, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        remedy = f"In pixelops's folder, run: pip install '.[{extra}]'"
        raise PixelOpsError(f"{purpose} needs {module}. {remedy}") from error
