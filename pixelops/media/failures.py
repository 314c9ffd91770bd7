"""Whatever a codec or the file system raises, as a PictureError."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

from pixelops.support.errors import PictureError, PixelOpsError

SUBJECT: ContextVar[str] = ContextVar("subject", default="")  # the file at hand, which libraries' warnings do not name


@contextlib.contextmanager
def concerning(name: str) -> Iterator[None]:
    token = SUBJECT.set(name)
    try:
        yield
    finally:
        SUBJECT.reset(token)


@contextlib.contextmanager
def reporting(action: str, name: object = None) -> Iterator[None]:
    """Report a failure to read or write. Codecs raise errors of many types for damaged data."""
    try:
        yield
    except PixelOpsError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise PictureError(f"{name}: " * bool(name) + f"cannot {action}: {cause.rstrip('.')}.") from error
