"""Which mask goes with which input."""

from __future__ import annotations

import os
from pathlib import Path

from pixelops.media import formats
from pixelops.support.errors import PictureError


class Masks:
    """One file for every input, or a folder with a picture of each input's name."""

    def __init__(self, given: Path | None) -> None:
        self._given, self._is_folder = given, bool(given and given.is_dir())
        self.files = [] if not given else sorted(filter(_is_picture, given.rglob("*"))) if self._is_folder else [given]
        self._by_name = {path.with_suffix(""): path for path in self.files} | {path: path for path in self.files}

    def find(self, relative: Path) -> Path | None:
        """`relative` is the input's place below its own folder. a.jpg takes a.jpg, a.jpg.png or a.png."""
        if not self._given or not self._is_folder:
            return self._given
        own = self._given / relative
        if found := self._by_name.get(own) or self._by_name.get(own.with_suffix("")):
            return found
        raise PictureError(f"there is no mask for it, such as {own.with_suffix('.png')}.")


def _is_picture(path: Path) -> bool:
    return formats.by_suffix(path) in formats.PICTURES and os.path.isfile(path)
