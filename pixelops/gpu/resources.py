"""What plans are built from and share: programs, the kernel library, and constants on the GPU."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import moderngl
import numpy as np

from pixelops.gl.context import Context
from pixelops.gl.programs import Programs, read_glsl
from pixelops.gl.texture import FLOAT16, MARGIN, BufferTexture, Spec, Texture
from pixelops.gpu.kernels.choice import Chooser
from pixelops.gpu.kernels.library import Library
from pixelops.gpu.layout import Line
from pixelops.gpu.pace import Pace
from pixelops.gpu.tables import Table
from pixelops.support.lru import Lru


class Rounding(NamedTuple):
    """How the driver stores float16, which OpenGL leaves open."""

    truncates: bool
    saturates: bool


class Resources:
    def __init__(self, context: Context, half: bool) -> None:
        self.context, self.half = context, half and context.limits.float_bits >= 16
        self.pace = Pace(context)
        self.programs = Programs(context)
        self.library = Library(context.limits, self.half)
        self.chooser = Chooser(self.library)
        # Whether the driver passed each check, by a program's digest or the name of a feature.
        self.verdicts: Lru[bool] = Lru(4096)
        # By content, so that the plans for a model's different input sizes hold its weights once.
        self._uploaded: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()

    @functools.cached_property
    def rounding(self) -> Rounding:
        texture = Texture(self.context, Spec(1, 1, 1, FLOAT16))
        texture.target(1)
        self.context.raw.viewport(MARGIN, MARGIN, 1, 1)
        self.programs.get(read_glsl("rounding.frag"), "Check of rounding").draw()
        near_one, too_large, *_ = texture.read(1, 1)
        return Rounding(bool(near_one == 1), bool(np.isfinite(too_large)))

    def texture(self, table: Table) -> Texture | BufferTexture:
        values = np.ascontiguousarray(table.texels, table.format.dtype)
        if isinstance(table.layout, Line):
            return self._once(table.format, values, lambda values: BufferTexture(self.context, values, table.format))
        spec = Spec(*table.layout.extent, table.format)

        def upload(values: np.ndarray) -> Texture:
            texture = Texture(self.context, spec)
            texture.write(values, spec.width)
            return texture

        return self._once(spec, values, upload)

    def buffer(self, values: np.ndarray) -> moderngl.Buffer:
        def upload(values: np.ndarray) -> moderngl.Buffer:
            buffer = self.context.gl.buffer(values)
            self.context.memory.claim(buffer, values.nbytes)
            return buffer

        return self._once("buffer", np.ascontiguousarray(values, np.float32), upload)

    def _once(self, kind: Hashable, values: np.ndarray, upload: Callable[[np.ndarray], Any]) -> Any:
        key = kind, hashlib.sha256(values.data).digest()
        found = self._uploaded.get(key)
        if found is None:
            found = self._uploaded[key] = upload(values)
            self.context.check("uploading weights")
        return found
