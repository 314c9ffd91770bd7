"""NumPy holds float16 results as float32, and rounds them when they are read."""

import numpy as np
import pytest

from pixelops.cpu.halves import HalfTensor

READERS = {
    "view": lambda ops, x, y: ops.transpose(ops.pad(x, [0, 1, 2, 0, 0, 0, 1, 3], np.float16(0.1))),
    "concat": lambda ops, x, y: ops.concat(y, x, axis=1),
    "concat with itself": lambda ops, x, y: ops.concat(x, x, axis=1),
    "gather": lambda ops, x, y: ops.gather(x, [3, -1], axis=2),
    "one element": lambda ops, x, y: ops.gather(ops.reshape(x, [-1]), 7),
    "reduce": lambda ops, x, y: ops.reduce_min(x, [1]),
    "host": lambda ops, x, y: ops.bit_cast(x, to=np.uint16),
}


@pytest.mark.parametrize("reader", READERS)
@np.errstate(over="ignore")
def test_a_wide_result_reads_as_its_float16_array(cpu, reader):
    a, b, y = np.random.default_rng(0).normal(0, 150, (3, 1, 4, 40, 50)).astype(np.float16)
    x = cpu.mul(a, b)
    assert isinstance(x, HalfTensor) and np.isinf(a * b).any()
    np.testing.assert_array_equal(x.numpy(), a * b, strict=True)
    actual, expected = (READERS[reader](cpu, each, y).numpy() for each in (x, cpu.tensor(a * b)))
    np.testing.assert_array_equal(actual, expected, strict=True)
    assert actual.flags.c_contiguous and actual.flags.writeable


@pytest.mark.parametrize("device", ["cpu", "gpu"])
@pytest.mark.parametrize("rows", [1, 2000])
def test_a_square_on_the_way_to_a_norm_does_not_overflow(request, device, rows):
    ops, x = request.getfixturevalue(device), np.tile(np.float16([300, 1, 2, -3]), (rows, 1))
    y = ops.div(x, ops.sqrt(ops.reduce_mean(ops.mul(x, x), [1]))).numpy()
    assert y.dtype == np.float16
    np.testing.assert_allclose(y, x / np.sqrt(np.mean(x.astype(np.float64) ** 2)), rtol=1e-3)


def test_a_cast_to_float16_rounds(cpu):
    x = np.float32([0.1, 70_000])
    assert cpu.cast(cpu.cast(x, to=np.float16), to=np.float32).numpy().tolist() == [float(np.float16(0.1)), np.inf]


def test_shaders_take_a_wide_result(cpu, gpu):
    a = np.linspace(-3, 3, 5000, dtype=np.float16)
    y = gpu.neg(cpu.mul(a, a))
    assert y.device_type == "gpu"
    np.testing.assert_array_equal(y.numpy(), -(a * a))
