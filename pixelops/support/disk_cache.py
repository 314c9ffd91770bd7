"""What is worth keeping from one launch to the next. Whatever goes wrong here costs time, and nothing else."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import re
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

import pixelops
from pixelops.support.folders import cache_folder
from pixelops.support.lru import Lru

Finding = TypeVar("Finding")

MOST_BYTES = 2**29
MOST_FINDINGS = 4096  # of one kind, in memory
BLOCK = 4096  # what a file takes at the least
OWN_NAME = re.compile(r"[0-9a-f]{64}(\.\w+)?")  # with an ending while it is being written
DIGEST_BYTES = 32


@functools.cache
def _code_digest() -> bytes:
    """Of all that decides what a plan or a shader is like. A frozen program has its code in its executable."""
    digest = hashlib.sha256(f"{pixelops.__version__} {np.__version__} {sys.byteorder}".encode())
    sources = [*Path(pixelops.__file__).parent.rglob("*.py"), *Path(str(resources.files("pixelops.glsl"))).rglob("*.*")]
    for path in sorted(path for path in sources if path.suffix != ".pyc"):
        digest.update(path.read_bytes())
    if getattr(sys, "frozen", False):
        digest.update(str(os.stat(sys.executable).st_mtime_ns).encode())
    return digest.digest()


class DiskCache:
    """Bytes by key. `scope` is part of every key: it names what the entries hold for, such as the driver."""

    def __init__(self, scope: str) -> None:
        setting = os.environ.get("PIXELOPS_CACHE")
        self.on = setting != "off"
        try:
            self._folder = Path(setting or cache_folder()).expanduser().absolute() / "compiled"
        except (ImportError, RuntimeError):  # no platformdirs, or no home folder: only time is lost
            self.on = False
        self._scope = scope
        self._unchecked = MOST_BYTES  # written since the folder's size was last looked at

    def _path(self, key: str) -> Path:
        text = f"{self._scope}\0{key}".encode(errors="surrogatepass")
        return self._folder / hashlib.sha256(_code_digest() + text).hexdigest()

    def read(self, key: str) -> bytes | None:
        if not self.on:
            return None
        try:
            path = self._path(key)
            data = path.read_bytes()
        except OSError:
            return None
        with suppress(OSError):
            path.touch()  # the entries unused for longest go first
        return data[DIGEST_BYTES:] if data[:DIGEST_BYTES] == _checksum(path, data[DIGEST_BYTES:]) else None

    def write(self, key: str, data: bytes) -> None:
        """Another process sees the whole entry or none of it."""
        if not self.on or len(data) > MOST_BYTES // 8:
            return
        with suppress(OSError):
            path = self._path(key)
            self._folder.mkdir(0o700, parents=True, exist_ok=True)  # entries may hold parts of a model
            self._unchecked += len(data) + BLOCK
            if self._unchecked > MOST_BYTES // 8:
                self._trim(MOST_BYTES - MOST_BYTES // 4)
            handle, draft = tempfile.mkstemp(prefix=f"{path.name}.", dir=self._folder)
            try:
                with open(handle, "wb") as file:
                    file.write(_checksum(path, data) + data)
                os.replace(draft, path)
            except BaseException:
                os.unlink(draft)
                raise

    def _trim(self, room: int) -> None:
        entries = []
        for entry in os.scandir(self._folder):
            with suppress(OSError):  # another process may be trimming too
                if OWN_NAME.fullmatch(entry.name):
                    entries.append((entry.stat().st_mtime, entry.stat().st_size + BLOCK, entry.path))
        for _, size, path in sorted(entries, reverse=True):
            room -= size
            if room < 0:
                with suppress(OSError):
                    os.unlink(path)
        self._unchecked = 0


class Findings(Generic[Finding]):
    """Numbers and verdicts that were slow to find out, in memory and on disk."""

    def __init__(self, disk: DiskCache, kind: str) -> None:
        self._disk, self._kind = disk, kind
        self._known: Lru[Finding] = Lru(MOST_FINDINGS)

    def __len__(self) -> int:
        return len(self._known)

    def __contains__(self, key: str) -> bool:
        if key not in self._known and (data := self._disk.read(f"{self._kind} {key}")):
            self._known.get(key, lambda: json.loads(data))
        return key in self._known

    def get(self, key: str, find: Callable[[], Finding]) -> Finding:
        new, found = key not in self, self._known.get(key, find)
        if new:
            self._disk.write(f"{self._kind} {key}", json.dumps(found).encode())
        return found


def _checksum(path: Path, data: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + data).digest()
