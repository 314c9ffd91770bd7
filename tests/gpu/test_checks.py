"""Drivers that are wrong in silence are found out before they give a result."""

import re

import numpy as np
import pytest

from pixelops import DeviceError, GPUPixelOps
from pixelops.gpu.kernels.conv import ConvKernel
from pixelops.gpu.planning import checks
from pixelops.support.tensor import constant
from tests.devices import forcing, poisoned_ops

RNG = np.random.default_rng(0)
X, BIAS = RNG.standard_normal((2, 24, 13, 18), np.float32), constant(RNG.standard_normal(24, np.float32))
W = constant(RNG.standard_normal((24, 24, 3, 3), np.float32) / 15)
PLAIN = ConvKernel.named("texture 1x1x1")
SAME = {"pads": [1] * 4}

LAYERS = {
    "bare": lambda ops: ops.conv(X, W, **SAME),
    "with a tail": lambda ops: ops.add(ops.relu(ops.conv(X, W, BIAS, **SAME)), X),
    "with a tail that is not modelled": lambda ops: ops.sin(ops.conv(X, W, BIAS, **SAME)),
    "with weights that are an input": lambda ops: ops.conv(X, W.array, **SAME),
}


def miscompiling(change):
    """Ops on a driver that compiles `change(source)`."""
    ops = poisoned_ops()
    linker = ops.engine.context.linker
    linker.compile = lambda stage, source, real=linker.compile: real(stage, change(source))
    return ops


def reversed_outputs(source):
    count = len(re.findall(r"O\[\d+\] =", source))
    return re.sub(r"O\[(\d+)\] =", lambda found: f"O[{count - 1 - int(found[1])}] =", source)


def in_block_kernels(old, new):
    return lambda source: re.sub(old, new, source) if "Weights" in source else source


FAULTS = {
    "layers reversed": lambda source: reversed_outputs(source) if "Weights" in source else source,
    "lanes swapped": in_block_kernels(r"(O\[3\] = .*);", r"\1.yxzw;"),
    "a long loop cut short": in_block_kernels(r"for \(int (\w+) = 0; ", r"for (int \1 = 0; \1 < 5 && "),
    "padding ignored": in_block_kernels(r"uint\(i\) < uint\(size\)", "true"),
}


@pytest.mark.parametrize(
    ("fault", "layer"),
    [*((fault, "with a tail") for fault in FAULTS), *(("layers reversed", layer) for layer in LAYERS)],
)
def test_a_miscompiled_kernel_gives_way(cpu, fault, layer):
    ops = forcing(miscompiling(FAULTS[fault]), ConvKernel.named("block 1x1x4"), PLAIN)
    library = ops.engine.resources.library
    library.seconds = lambda kernel, *_: 1.0 if kernel == PLAIN else 1e-3
    np.testing.assert_allclose(LAYERS[layer](ops).numpy(), LAYERS[layer](cpu).numpy(), atol=1e-4)
    assert library.kernels == [PLAIN]


@pytest.mark.parametrize("work", [LAYERS["bare"], lambda ops: ops.matmul(X, X.swapaxes(2, 3))], ids=["conv", "matmul"])
def test_a_driver_that_reverses_its_draw_buffers_gets_only_one(cpu, work):
    ops = miscompiling(reversed_outputs)
    np.testing.assert_allclose(work(ops).numpy(), work(cpu).numpy(), atol=1e-4)
    assert ops.draws and ops.engine.context.limits.outputs == 1


def test_a_driver_that_gets_every_kernel_wrong_is_an_error():
    ops = miscompiling(lambda source: re.sub(r"(sum_\d+) \+=", r"\1 -=", source))
    with pytest.raises(DeviceError, match="wrong results"):
        LAYERS["bare"](forcing(ops, PLAIN)).numpy()


def test_the_check_compiles_no_kernel_of_its_own(gpu):
    ops = GPUPixelOps(pool=gpu.pool)
    LAYERS["with a tail"](ops).numpy()
    resources = ops.engine.resources
    steps = [step for plan in ops.engine.plans._items.values() for step in plan.steps]
    programs = {program.digest for step in steps for program in step.programs}
    assert resources.programs.compiled <= len(programs) + 2  # the noise, and the draw buffers of the input's copy
    assert any(digest in resources.verdicts for digest in programs)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("scale", [1e-30, 1e-6, 3e4, 1e30])
def test_a_right_kernel_passes_whatever_its_numbers(gpu, precision, scale):
    ops = forcing(gpu, PLAIN, precision=precision)
    y = ops.conv(X, constant(W.array * np.float32(scale)), **SAME)
    ops.div(ops.exp(ops.sub(ops.add(y, 1e8), 1e8)), y).numpy()
    assert ops.draws and ops.engine.resources.library.kernels == [PLAIN]


@pytest.mark.parametrize("recast", ["prefers_planes", "pieces"])
def test_a_shortcut_beside_a_recast_layer_is_checked_as_it_is(cpu, gpu, monkeypatch, recast):
    ops = forcing(gpu, PLAIN)
    answers = {"prefers_planes": (False, True), "pieces": (1, 3)}[recast]
    monkeypatch.setattr(ops.engine.resources.library, "pieces", lambda p, *_: 1)
    monkeypatch.setattr(ops.engine.resources.library, recast, lambda p, *_: answers[p.windows.size == (3, 3)])
    monkeypatch.setattr(checks, "trial_plan", None)

    def block(ops):
        y = ops.add(ops.conv(X, W, **SAME), ops.conv(X, constant(W.array[..., :1, :1])))
        ops.finish()
        return y.numpy()

    np.testing.assert_allclose(block(ops), block(cpu), atol=1e-4)
