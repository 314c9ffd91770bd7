"""Drivers that cannot draw to float32, and numbers that float16 cannot hold."""

import numpy as np
import pytest

from pixelops import Filter, GPUPixelOps, InferenceSession, ModelError
from pixelops.gl.context import Context
from pixelops.support.tensor import constant
from tests.devices import poisoned_ops
from tests.filters.networks import photo
from tests.floor.drivers import ES30
from tests.gl.processes import run_apart
from tests.model.support import assert_close, parse, random

# Its middle overflows, and its result would fit. If the middle saturated, the result would be nearly black.
SWELLING = parse("""swelling (float[1,3,H,W] x) => (float[1,3,H,W] y)
    <float[3,1,1,1] up = {60000, 60000, 60000}, float[3,1,1,1] down = {0.001, 0.001, 0.001}, float k = {1000},
     float back = {0.0000000166667}> {
    a = Conv<group=3>(x, up)
    b = Mul(a, k)
    c = Conv<group=3>(b, down)
    d = Mul(c, k)
    y = Mul(d, back)
}""")


@pytest.fixture
def half(gpu):
    return GPUPixelOps(precision="fp16", pool=gpu.pool)


@pytest.mark.parametrize(("bits", "precision"), [(16, "fp16"), (16, "fp32"), (0, "fp16")])
def test_transfers_and_statistics_keep_float32_where_it_cannot_be_drawn_to(cpu, bits, precision):
    ops = poisoned_ops(precision, es=True, float_bits=bits)
    x, w, ones = random(1, 5, 20, 30) * 900, random(5, 5, 3, 3), np.ones(5, np.float32)
    for work in (
        lambda ops: ops.instance_normalization(ops.conv(x, constant(w)), ones, ones),
        lambda ops: ops.conv(x, w),
        lambda ops: ops.reduce_sum(ops.mul(x, x), [2, 3]),
    ):
        before = ops.draws
        assert_close(work(ops).numpy(), work(cpu).numpy(), 3e-3 if (bits, precision) == (16, "fp16") else 1e-5)
        assert ops.draws > before
    special = np.float32([1e30, -1e-30, 1 + 2**-23, np.inf, np.nan])
    np.testing.assert_array_equal(ops.neg(special).numpy(), -special)


def float_bits(expected):
    assert Context(es=True).limits.float_bits == expected


def test_the_targets_are_read_from_the_driver(gpu):
    if "Mesa" not in gpu.pool.context.version:
        pytest.skip("only Mesa can pose as another driver")
    run_apart(float_bits, 32, **ES30)
    run_apart(float_bits, 16, **ES30, MESA_EXTENSION_OVERRIDE="-GL_EXT_color_buffer_float")


def test_overflow_gives_infinity_whatever_the_driver_would_store(half):
    y = half.neg(np.float32([65504, 65519, 65520, -7e4, 1e30, np.nan]))
    half.finish()
    np.testing.assert_array_equal(y.numpy(), [-65504, -65504, -np.inf, np.inf, -np.inf, np.nan])


def test_a_session_warns_of_overflow(gpu, half):
    given = {"x": np.full((1, 3, 9, 9), 0.5, np.float32)}
    assert_close(InferenceSession(SWELLING, ops=gpu).run(None, given), [given["x"]], 1e-4)
    with pytest.warns(RuntimeWarning, match="use fp32"):
        assert not np.isfinite(InferenceSession(SWELLING, ops=half).run(None, given)[0]).any()


def test_a_filter_refuses_overflow_or_shows_it_where_it_cannot_wait(half, tmp_path):
    (path := tmp_path / "swelling.onnx").write_bytes(SWELLING.SerializeToString())
    swelling = Filter(path, ops=half)
    with pytest.raises(ModelError, match="try fp32"):
        swelling(photo())
    assert (swelling.start(photo(9, 9) | 64).result() == (255, 0, 255)).all()
