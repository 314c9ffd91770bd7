"""Lets a caller hear when work meant for shaders runs on the CPU."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from pixelops.support.tensor import Tensor

Listener = Callable[[str, Sequence[Tensor]], None]

_listener: ContextVar[Listener | None] = ContextVar("fallback_listener", default=None)


@contextmanager
def watching(listener: Listener | None) -> Iterator[None]:
    """Call `listener(what, tensors)` before the CPU computes on tensors that depend on an input. It may raise."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def announce(what: str, tensors: Sequence[Tensor]) -> None:
    listener = _listener.get()
    if listener and (varying := [tensor for tensor in tensors if not tensor.constant]):
        listener(what, varying)
