"""The two ends of a pipe, as the files that codecs expect."""

from __future__ import annotations

import contextlib
import queue
import threading
from typing import Any, BinaryIO

from pixelops.support.read_ahead import WAKING_SECONDS


class Inlet:
    """Reads a pipe. It can go back to the start, so that a header may be read several times, until `last_pass`."""

    def __init__(self, file: BinaryIO) -> None:
        self._pieces: queue.Queue[bytes | OSError] = queue.Queue(16)
        self._held, self._place, self._passed = bytearray(), 0, 0
        self._keeps, self._ended = True, False
        # A thread that waits for a pipe cannot be stopped, so none that the program must wait for does it.
        threading.Thread(target=self._draw, args=[getattr(file, "raw", file)], daemon=True).start()

    def peek(self, length: int) -> bytes:
        while len(self._held) < length and self._more():
            pass
        return bytes(self._held[:length])

    def last_pass(self) -> Any:
        self._keeps, self._place = False, 0
        return self

    def read(self, length: int) -> bytes:
        """Waits only for the first byte."""
        if self._place == len(self._held):
            self._more()
        data = bytes(self._held[self._place : self._place + length])
        if self._keeps:
            self._place += len(data)
        else:
            del self._held[: len(data)]
            self._passed += len(data)
        return data

    def seek(self, place: int) -> None:
        self._place = place

    def tell(self) -> int:
        return self._passed + self._place

    def seekable(self) -> bool:
        return False

    def interrupt(self) -> None:
        """End it here, even for a reader that is waiting."""
        self._ended = True

    close = interrupt

    def _more(self) -> bool:
        piece: bytes | OSError | None = None
        while piece is None:
            with contextlib.suppress(queue.Empty):
                piece = b"" if self._ended else self._pieces.get(timeout=WAKING_SECONDS)
        self._ended |= not isinstance(piece, bytes) or not piece
        if isinstance(piece, OSError):
            raise piece
        self._held += piece
        return bool(piece)

    def _draw(self, file: BinaryIO) -> None:
        try:
            while piece := file.read(1 << 20):
                self._pieces.put(piece)
            self._pieces.put(b"")
        except OSError as error:
            self._pieces.put(error)


class Outlet:
    """Writes to a pipe, holding nothing back."""

    is_broken = False  # its reader has gone

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def write(self, data: bytes) -> int:
        try:
            self._file.write(data)
            self._file.flush()
        except BrokenPipeError:
            self.is_broken = True
            raise
        return len(data)
