"""What plans are built from and share: programs, the kernel library, and constants on the GPU."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable
from typing import Any
from weakref import WeakValueDictionary

import moderngl
import numpy as np

from pixelops.gl.context import Context
from pixelops.gl.programs import Programs
from pixelops.gl.texture import Spec, Texture
from pixelops.gpu.kernels.library import Library
from pixelops.gpu.tables import Table


class Resources:
    def __init__(self, context: Context, half: bool) -> None:
        self.context, self.half = context, half
        self.programs = Programs(context)
        self.library = Library(context.limits, context.software, half)
        # By content, so that the plans for a model's different input sizes hold its weights once.
        self._uploaded: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()

    def texture(self, table: Table) -> Texture:
        spec = Spec(*table.layout.extent, table.format)

        def upload(values: np.ndarray) -> Texture:
            texture = Texture(self.context, spec)
            texture.write(values, spec.width)
            return texture

        return self._once(spec, np.ascontiguousarray(table.texels, table.format.dtype), upload)

    def buffer(self, values: np.ndarray) -> moderngl.Buffer:
        return self._once("buffer", np.ascontiguousarray(values, np.float32), self.context.gl.buffer)

    def _once(self, kind: Hashable, values: np.ndarray, upload: Callable[[np.ndarray], Any]) -> Any:
        key = kind, hashlib.sha256(values.data).digest()
        found = self._uploaded.get(key)
        if found is None:
            found = self._uploaded[key] = upload(values)
            self.context.check("uploading weights")
        return found
