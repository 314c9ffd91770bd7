"""Writing a file wholly or not at all."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO


class _Checked(io.FileIO):
    """A file whose every write is checked, whatever library makes it."""

    failure: OSError | None = None  # kept, since a library may swallow it

    def fileno(self) -> int:
        """Given a descriptor, Pillow would write to it, and take a short write for a whole one."""
        raise io.UnsupportedOperation("fileno")

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self.failure = error
            raise

    def finish(self) -> None:
        if self.failure:
            raise self.failure
        os.fsync(super().fileno())


@contextlib.contextmanager
def atomic_write(path: Path, prefix: str = ".pixelops-", *, replace: bool = True) -> Iterator[BinaryIO]:
    """A file that gets the name `path` only if the block ends well. It keeps the permissions of one that it replaces.

    Without `replace`, a file that has that name by then is left alone, and `FileExistsError` is raised.
    """
    # Not through `tempfile`, whose files and folders are their owner's alone: the result would stay so.
    draft = path.with_name(prefix + uuid.uuid4().hex[:12])
    mode = path.stat().st_mode & 0o666 | 0o600 if path.exists() else 0o666
    try:
        raw = _Checked(draft, "x+", opener=lambda name, flags: os.open(name, flags, mode))
        with io.BufferedRandom(raw) as file:
            yield file
            file.flush()
            raw.finish()
        if not replace:
            _add_name(draft, path)
            return
        if path.exists():
            shutil.copymode(path, draft)
        os.replace(draft, path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _add_name(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)  # unlike a rename, this never replaces
    except OSError:  # the name is taken, or the file system has no links, as on a camera's card
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, "another program has made it meanwhile", str(path)) from None
        os.rename(draft, path)
