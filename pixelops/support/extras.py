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
        raise PixelOpsError(f"{purpose} needs {module}. Install it with: pip install 'pixelops[{extra}]'") from error
