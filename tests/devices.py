"""GPUPixelOps as tests want it: a read of anything that no draw wrote, or from outside a texture, gives NaN."""

import dataclasses
import os

import numpy as np
import pytest

from pixelops.gl.context import Context
from pixelops.gl.families import NVIDIA
from pixelops.gl.texture import MARGIN
from pixelops.gpu.execution.pool import TexturePool
from pixelops.gpu.ops import GPUPixelOps
from tests.floor.drivers import FLOOR, enforce_limits


class PoisonedPool(TexturePool):
    def acquire(self, specs):
        textures = super().acquire(specs)
        for texture in textures:
            width, height, layers, format_ = texture.spec
            poison = np.nan if format_.dtype.kind == "f" else 123
            layer = np.full((height, width, 4), poison, format_.dtype)
            for number in range(layers):
                texture.array.write(layer, (MARGIN, MARGIN, number, width, height, 1))
        return textures


def poisoned_ops(precision="fp32", es=None, family=NVIDIA, **limits):
    """A software rasteriser gets the plans and shaders of a GPU here. A plain GPUPixelOps() has its own."""
    context = Context(es=os.environ.get("PIXELOPS_GL") == "es" if es is None else es)
    assert es is not None or context.version.startswith(FLOOR.version), context.version
    barriers = "GL_ARB_texture_barrier" in context.gl.extensions and not family.tiler
    as_hardware = {"software": False, "barriers": barriers, "family": family}
    context.limits = dataclasses.replace(context.limits, **as_hardware | FLOOR.limits | limits)
    enforce_limits(context)
    return GPUPixelOps(precision=precision, pool=PoisonedPool(context))


def forcing(gpu, *kernels, precision="fp32"):
    """Ops whose library has only these convolution kernels."""
    if any(kernel.block.texels > gpu.pool.context.limits.outputs for kernel in kernels):
        pytest.skip("this kernel needs more draw buffers")
    ops = GPUPixelOps(precision=precision, pool=gpu.pool)
    library = ops.engine.resources.library
    library.kernels, library.prefers_planes = list(kernels), lambda *_: False
    return ops
