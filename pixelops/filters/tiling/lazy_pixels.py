"""A picture that is made as it is read, so that main memory never holds the whole of it."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from pixelops.support.tensor import Shape


class LazyPixels:
    """Stands for a (height, width, channels) array. The generator `make` gives its pieces, in reading order.

    A slice gives rows. It is meant to be read from the top down: going back makes it all over again.
    """

    ndim = 3
    _held: np.ndarray  # the rows that have been made, and not yet passed
    _top: int  # the first of those

    def __init__(self, shape: Shape, dtype: np.dtype, make: Callable[[], Iterator[np.ndarray]]) -> None:
        self.shape, self.dtype, self._make = shape, dtype, make
        self._rewind()

    def twin(self) -> LazyPixels:
        """The same picture, for a reader that goes at its own pace."""
        return LazyPixels(self.shape, self.dtype, self._make)

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(self.shape[0])
        if start < self._top:
            self._rewind()
        while self._top + len(self._held) < stop:
            passed = min(start - self._top, len(self._held))
            self._top, self._held = self._top + passed, self._held[passed:].copy()
            self._draw_band(self._more_room)
        return self._held[start - self._top : stop - self._top].copy()

    def __array__(self, dtype: object = None, copy: object = None) -> np.ndarray:
        self._rewind()
        whole, top = np.empty(self.shape, self.dtype), 0
        while top < len(whole):
            top += self._draw_band(lambda rows: whole[top : top + rows])  # noqa: B023
        self._rewind()
        return whole

    def _rewind(self) -> None:
        self._pieces = (piece for piece in self._make() if piece.size)
        self._top, self._held = 0, np.empty((0, *self.shape[1:]), self.dtype)

    def _more_room(self, rows: int) -> np.ndarray:
        self._held = np.pad(self._held, [(0, rows), (0, 0), (0, 0)], "empty")
        return self._held[-rows:]

    def _draw_band(self, room: Callable[[int], np.ndarray]) -> int:
        """Put the next row of pieces where `room` says, and give its height."""
        piece = next(self._pieces)
        rest = room(len(piece))
        while True:
            place, rest = np.split(rest, [piece.shape[1]], axis=1)
            place[...] = piece
            if not rest.size:
                return len(piece)
            piece = next(self._pieces)
