"""NumPy holds large float16 results as float32. No result may show it."""

import numpy as np
import pytest

from pixelops.cpu.arithmetic import quietly
from pixelops.cpu.halves import HalfTensor, rounded


def assert_same_bits(actual, expected):
    assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(actual, expected)
    known = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual)[known], np.signbit(expected)[known])


@np.errstate(all="ignore")
def test_rounding_is_numpys_at_every_float16_and_every_tie():
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (halves + np.append(halves[1:], np.float32(65536))) / 2
    anything = np.random.default_rng(0).integers(0, 2**32, 100_000, np.uint32).view(np.float32)
    x = np.hstack([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), anything, np.float32(np.inf)])
    x = np.hstack([x, -x])
    assert_same_bits(quietly(rounded, x), x.astype(np.float16).astype(np.float32))


READERS = {
    "map": lambda ops, x, y: ops.mul(x, y),
    "comparison": lambda ops, x, y: ops.cast(ops.equal(x, x.numpy()), to=np.float16),
    "cast": lambda ops, x, y: ops.cast(x, to=np.float64),
    "view": lambda ops, x, y: ops.transpose(ops.pad(x, [0, 1, 2, 0, 0, 0, 1, 3], np.float16(0.1))),
    "concat": lambda ops, x, y: ops.concat(y, x, axis=1),
    "concat with itself": lambda ops, x, y: ops.concat(x, x, axis=1),
    "gather": lambda ops, x, y: ops.gather(x, [3, -1], axis=2),
    "one element": lambda ops, x, y: ops.gather(ops.reshape(x, [-1]), 7),
    "reduce": lambda ops, x, y: ops.reduce_min(x, [1]),
    "conv": lambda ops, x, y: ops.conv(x, y[..., :3, :3]),
    "host": lambda ops, x, y: ops.bit_cast(x, to=np.uint16),
}


@pytest.mark.parametrize("reader", READERS)
@np.errstate(over="ignore")
def test_a_wide_result_reads_as_its_float16_array(cpu, reader):
    a, b, y = np.random.default_rng(0).normal(0, 150, (3, 1, 4, 40, 50)).astype(np.float16)
    x = cpu.mul(a, b)
    assert isinstance(x, HalfTensor) and np.isinf(a * b).any()
    assert_same_bits(x.numpy(), a * b)
    actual, expected = (READERS[reader](cpu, each, y).numpy() for each in (x, cpu.tensor(a * b)))
    assert_same_bits(actual, expected)
    assert actual.flags.c_contiguous and actual.flags.writeable


def test_shaders_take_a_wide_result(cpu, gpu):
    a = np.linspace(-3, 3, 5000, dtype=np.float16)
    y = gpu.neg(cpu.mul(a, a))
    assert y.device_type == "gpu"
    np.testing.assert_array_equal(y.numpy(), -(a * a))
