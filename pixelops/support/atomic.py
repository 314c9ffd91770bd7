"""Writing a file wholly or not at all."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def atomic_write(path: Path, prefix: str = ".pixelops-") -> Iterator[BinaryIO]:
    """A file that takes the place of `path`, and its permissions, only if the block ends well."""
    # A temporary file would be readable by its owner alone; one made in a temporary folder follows the umask.
    with tempfile.TemporaryDirectory(prefix=prefix, dir=path.parent) as folder:
        draft = Path(folder, "draft")
        with draft.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        os.replace(draft, path)
