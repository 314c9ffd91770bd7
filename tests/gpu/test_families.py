"""Each family of GPU gets its own kernels, and they are right."""

import dataclasses
import itertools

import numpy as np
import pytest

from pixelops import GPUPixelOps, InferenceSession, InputError
from pixelops.gl.compilations import Compilation
from pixelops.gl.families import FAMILIES, NVIDIA, UNKNOWN, family_of
from pixelops.gpu.kernels.conv import ConvKernel
from pixelops.gpu.kernels.library import CONV_KERNELS, Library
from pixelops.gpu.planning import growth
from pixelops.runtime.profiling import steps_of
from tests.devices import forcing, poisoned_ops
from tests.floor.support import NETWORK, check, feeds
from tests.gpu import test_conv_kernels
from tests.gpu.test_library import LIMITS, layer
from tests.ops.graph import Graph, agree

UNTIMED = [family for family in FAMILIES.values() if not family.timed]
each_family = pytest.mark.parametrize("family", UNTIMED, ids=lambda family: family.name)


def library_of(family):
    return Library(dataclasses.replace(LIMITS, family=family), half=False)


@pytest.mark.parametrize(
    ("vendor", "renderer", "version", "name"),
    [
        ("NVIDIA Corporation", "NVIDIA H100 80GB HBM3/PCIe/SSE2", "3.3.0 NVIDIA 580.65.06", "nvidia"),
        ("NVIDIA Corporation", "Tesla T4/PCIe/SSE2", "3.3.0 NVIDIA 535.104", "nvidia"),
        ("NVIDIA Corporation", "GeForce GT 640/PCIe/SSE2", "3.3.0 NVIDIA 470.256", "unknown"),
        ("NVIDIA Corporation", "NVIDIA GeForce GT 750M OpenGL Engine", "4.1 NVIDIA-14.0.32", "unknown"),
        ("Google Inc. (NVIDIA)", "ANGLE (NVIDIA, NVIDIA GeForce RTX 3060)", "OpenGL ES 3.0", "unknown"),
        ("Mesa", "NVE7", "4.3 Mesa 25.0.7", "unknown"),
        ("Mesa", "llvmpipe (LLVM 19.1.7, 256 bits)", "4.5 Mesa 25.0.7", "llvmpipe"),
        ("Mesa", "zink Vulkan 1.4(llvmpipe (LLVM 19.1.7, 256 bits))", "4.6 Mesa 25.0.7", "unknown"),
        ("Intel", "Mesa Intel(R) HD Graphics 3000 (SNB GT2)", "3.3 Mesa 25.0.7", "intel6"),
        ("Intel", "Mesa DRI Intel(R) Haswell Mobile", "4.5 Mesa 20.3", "intel7"),
        ("Intel", "Mesa Intel(R) HD Graphics 520 (SKL GT2)", "4.6 Mesa 25.0.7", "intel"),
        ("Intel", "Intel(R) UHD Graphics 620", "4.6.0 - Build 31.0", "unknown"),
        ("AMD", "AMD Radeon RX 580 Series (radeonsi, polaris10, ACO, DRM 3.49)", "4.6 Mesa 25.0.7", "radeon"),
        ("AMD", "AMD Radeon Vega 8 Graphics (raven, LLVM 15.0.6, DRM 3.49)", "4.6 Mesa 22.3.6", "radeon"),
        ("Mesa", "AMD CEDAR (DRM 2.50.0 / 6.1.0, LLVM 19.1.7)", "4.5 Mesa 25.0.7", "r600"),
        ("Broadcom", "V3D 7.1.7.0", "3.1 Mesa 25.0.7", "videocore"),
        ("Mesa", "Mali-T860 (Panfrost)", "3.1 Mesa 25.0.7", "midgard"),
        ("Mesa", "Mali-G52 r1 (Panfrost)", "3.1 Mesa 25.0.7", "mali"),
        ("ARM", "Mali-G52", "OpenGL ES 3.2 v1.r26p0", "unknown"),
        ("freedreno", "FD630", "4.6 Mesa 25.0.7", "adreno"),
        ("freedreno", "FD307", "OpenGL ES 3.0 Mesa 25.0.7", "unknown"),
        ("Apple", "Apple M1", "4.1 Metal - 88", "unknown"),
    ],
)
def test_a_driver_is_known_by_its_names(vendor, renderer, version, name):
    assert family_of(vendor, renderer, version).name == name


def test_the_setting_names_a_family(monkeypatch):
    monkeypatch.setenv("PIXELOPS_FAMILY", "mali")
    with GPUPixelOps() as ops:
        assert ops.engine.resources.library.family.name == "mali"
    monkeypatch.setenv("PIXELOPS_FAMILY", "voodoo")
    with pytest.raises(InputError, match="PIXELOPS_FAMILY is one of nvidia"):
        GPUPixelOps()


def test_the_tests_get_a_gpus_kernels(gpu):
    library = gpu.engine.resources.library
    assert (library.figures, library.kernels) == (library_of(NVIDIA).figures, CONV_KERNELS)


def test_a_kernel_is_found_by_its_name():
    assert [ConvKernel.named(str(kernel)) for kernel in CONV_KERNELS] == CONV_KERNELS


@each_family
def test_every_ordinary_layer_gets_a_kernel_that_the_family_can_take(family):
    library = library_of(family)
    for depth, channels, window in itertools.product((1, 3, 64, 512), (1, 10, 512), (1, 3, 11)):
        offers = library.offers(layer(depth, channels, 20, window).problem)
        assert offers and all(o.counts.registers <= family.registers and o.counts.code <= family.code for o in offers)


def test_an_unknown_gpu_gets_no_more_than_any_other():
    assert all(UNKNOWN.registers <= other.registers and UNKNOWN.code <= other.code for other in UNTIMED)


@pytest.mark.parametrize(
    "kernel", dict.fromkeys(k for f in UNTIMED for k in library_of(f).kernels if k not in CONV_KERNELS), ids=str
)
def test_kernel(gpu, kernel):
    for number, kind in enumerate(["dense", "narrow", "depthwise", "grouped"]):
        made = test_conv_kernels.layer_for(kernel, kind, np.random.default_rng([number, *kernel.block]))
        test_conv_kernels.check(forcing(gpu, kernel), kernel, *made)


@each_family
def test_its_own_choices_match_onnxruntime(family):
    g = Graph()

    def conv(x, *shape, **attributes):
        w = g.random(*shape) / np.float32(np.sqrt(np.prod(shape[1:])))
        return g.op("Conv", x, w, g.random(shape[0]), auto_pad="SAME_UPPER", **attributes)

    first = g.op("Relu", conv(g.x(1, 3, 45, 62), 16, 3, 5, 5, strides=[2, 2]))
    second = conv(conv(first, 16, 16, 3, 3), 16, 1, 3, 3, group=16)
    pooled = g.op("MaxPool", second, kernel_shape=[3, 3], pads=[1] * 4)
    y = conv(g.op("Concat", g.op("Add", first, second), pooled, axis=1), 22, 32, 1, 1)
    ops = poisoned_ops(family=family)
    with steps_of(ops) as drawn:
        agree(ops, *g.done(y, g.op("MatMul", y, g.op("Transpose", y, perm=[0, 1, 3, 2]))), atol=1e-4)
    own = [f"[{kernel}]" for kernel in library_of(family).kernels]
    assert sum(any(name in step.label for name in own) for step in drawn) == 4
    assert ops.engine.resources.library.kernels == library_of(family).kernels  # none has failed its check


@pytest.mark.parametrize("trouble", ["spill", "slow compile", "slow run", None])
def test_prepare_tries_larger_kernels_on_an_unknown_gpu_until_there_is_trouble(monkeypatch, trouble):
    ops, tried = poisoned_ops(family=UNKNOWN), []

    def trial_plan(resources, _, kernel):
        tried.append(str(kernel))
        here = str(kernel) == growth.STEPS[2]
        message = f"SIMD8 shader: 900 inst, {9 * (here and trouble == 'spill')}:0 spills:fills"
        resources.context.compilations.append(Compilation("", 9 * (here and trouble == "slow compile"), [message]))
        return 1 + (here and trouble == "slow run")

    monkeypatch.setattr(growth, "trial_plan", trial_plan)
    monkeypatch.setattr(growth, "time_plan", lambda pace, pool, seconds: seconds)
    monkeypatch.setattr(ops.engine.pace, "wake", lambda _: None)
    session, library = InferenceSession(NETWORK, ops=ops), ops.engine.resources.library
    check(session)
    assert not tried and library.family is UNKNOWN
    for size in (9, 9), (12, 17):
        session.prepare({"x": feeds(*size)["x"].shape})
    assert tried == growth.STEPS[: 3 if trouble or ops.pool.context.limits.outputs < 8 else None]
    assert UNKNOWN.code < library.family.code and (library.family.code < 200) == bool(trouble)
    check(session)


def test_growing_for_real_leaves_no_log_behind():
    ops = poisoned_ops(family=UNKNOWN)
    with ops.engine.context as context:
        growth.grow(ops.engine.resources, ops.pool)
    assert context.compilations is None and ops.engine.resources.programs.compiled
    check(InferenceSession(NETWORK, ops=ops))
