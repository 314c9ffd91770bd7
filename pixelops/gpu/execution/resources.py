"""What plans are built from and share: programs, the kernel library, and constants on the GPU."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import moderngl
import numpy as np

from pixelops.gl.context import Context
from pixelops.gl.programs import Programs, read_glsl
from pixelops.gl.texture import FLOAT16, MARGIN, BufferTexture, Spec, Texture
from pixelops.gpu.codegen.tables import Weights
from pixelops.gpu.execution.pace import Pace
from pixelops.gpu.kernels.chooser import Chooser
from pixelops.gpu.kernels.library import Library
from pixelops.support.disk_cache import DiskCache, Findings

SMALL, LARGE = 2**12, 2**16  # elements
THREADS, AHEAD = 4, 16


class Rounding(NamedTuple):
    """How the driver stores float16, which OpenGL leaves open."""

    truncates: bool
    saturates: bool


class Resources:
    def __init__(self, context: Context, half: bool) -> None:
        self.context, self.half = context, half and context.limits.float_bits >= 16
        self.pace = Pace(context)
        self.disk = DiskCache(f"{context.renderer} {context.version} {context.limits.family.name}")
        self.disk.on &= context.checks_results  # a device that only compiles must do so, and has nothing to teach
        self.programs = Programs(context, disk=self.disk)
        self.library = Library(context.limits, self.half)
        self.chooser = Chooser(self.library, Findings(self.disk, "seconds"))
        # Whether the driver passed each check, by a program's digest or the name of a feature.
        self.verdicts: Findings[bool] = Findings(self.disk, "verdict")
        # So that all of a model's plans hold its weights once.
        self._uploaded: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()

    @functools.cached_property
    def rounding(self) -> Rounding:
        texture = Texture(self.context, Spec(1, 1, 1, FLOAT16))
        texture.target(1)
        self.context.raw.viewport(MARGIN, MARGIN, 1, 1)
        self.programs.get(read_glsl("rounding.frag"), "Check of rounding").draw()
        near_one, too_large, *_ = texture.read(1, 1)
        return Rounding(bool(near_one == 1), bool(np.isfinite(too_large)))

    def textures(self, all_weights: Sequence[Weights]) -> list[Texture | BufferTexture]:
        def upload(weights: Weights, values: np.ndarray) -> Texture | BufferTexture:
            if weights.spec is None:
                return BufferTexture(self.context, values, weights.format)
            texture = Texture(self.context, weights.spec)
            texture.write(values, weights.spec.width)
            return texture

        return self._once("texture", all_weights, upload)

    def buffers(self, all_weights: Sequence[Weights]) -> list[moderngl.Buffer]:
        """For uniform blocks."""
        return self._once("block", all_weights, lambda _, values: self._claimed(self.context.gl.buffer(values)))

    def scratch(self, size: int) -> moderngl.Buffer:
        return self._claimed(self.context.gl.buffer(reserve=size, dynamic=True))

    def _claimed(self, buffer: moderngl.Buffer) -> moderngl.Buffer:
        self.context.memory.claim(buffer, buffer.size)
        return buffer

    def _once(
        self, kind: str, all_weights: Sequence[Weights], upload: Callable[[Weights, np.ndarray], Any]
    ) -> list[Any]:
        """Upload those that no other plan has on the GPU."""
        keys = [(kind, _identity(texels.root), repr(texels.steps), *form) for texels, *form in all_weights]
        found: dict[Hashable, Any] = {key: self._uploaded.get(key) for key in keys}
        missing = {key: weights for key, weights in zip(keys, all_weights, strict=True) if found[key] is None}
        for (key, weights), values in zip(missing.items(), _arranged(list(missing.values())), strict=True):
            found[key] = self._uploaded[key] = upload(weights, values)
            found[key].root = weights.texels.root  # so that no other array takes its id
            self.context.check("uploading weights")
        return [found[key] for key in keys]


def _identity(array: np.ndarray) -> Hashable:
    """A small array is known by its values, since operators make theirs anew for each plan."""
    return (array.shape, array.dtype, array.tobytes()) if array.size <= SMALL else id(array)


def _arranged(all_weights: Sequence[Weights]) -> Iterator[np.ndarray]:
    """The values of each. NumPy releases the GIL while it copies, so a few are made ahead on other threads."""

    def values(weights: Weights) -> np.ndarray:
        return np.ascontiguousarray(weights.texels.values(), weights.format.dtype)

    large = deque(weights for weights in all_weights if weights.texels.root.size >= LARGE)
    with ThreadPoolExecutor(THREADS) as threads:
        coming: deque[Future[np.ndarray]] = deque()
        for weights in all_weights:
            while large and len(coming) < AHEAD:
                coming.append(threads.submit(values, large.popleft()))
            yield coming.popleft().result() if weights.texels.root.size >= LARGE else values(weights)
