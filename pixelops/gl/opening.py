"""Opens a private context, or joins a host's."""

from __future__ import annotations

import os
from typing import Any

from pixelops.gl.context import Context
from pixelops.gl.guest import Guest
from pixelops.support.errors import InputError

CURRENT = object()


def open_context(host: Any = None, gpu: int | None = None) -> Context:
    """A private context for None, or else a guest in the `CURRENT` one or in a host's moderngl context."""
    if host is None:
        return Context(es=os.environ.get("PIXELOPS_GL") == "es", gpu=chosen_gpu(gpu))
    return Guest(None if host is CURRENT else host)


def chosen_gpu(gpu: int | None = None) -> int:
    chosen = str(os.environ.get("PIXELOPS_GPU") or 0 if gpu is None else gpu)
    if not chosen.isdecimal():
        name = "PIXELOPS_GPU" if gpu is None else "gpu"
        raise InputError(f"{name} is the number of a GPU, as `pixelops doctor` lists them, not {chosen!r}.")
    return int(chosen)
