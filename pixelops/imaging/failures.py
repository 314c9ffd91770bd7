"""Whatever a codec or the file system raises, as a PictureError."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from pixelops.errors import PictureError, PixelOpsError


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
