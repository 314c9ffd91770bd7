"""Fused steps give what they would give one at a time, whatever the driver could simplify."""

import numpy as np
import pytest

from pixelops.runtime.profiling import steps_of
from pixelops.support.tensor import constant

VALUES = np.float32([0.3, 1.7, -2.5, 0, 1e30, -1e30, np.inf, -np.inf, np.nan])
LARGE, ZERO = constant(12582912, np.float32), constant(0, np.float32)
CHAINS = {
    "(x + c) - c": lambda o, x: o.sub(o.add(x, LARGE), LARGE),
    "(x - c) + c": lambda o, x: o.add(o.sub(x, LARGE), LARGE),
    "(x + c) - x": lambda o, x: o.sub(o.add(x, LARGE), x),
    "x - x": lambda o, x: o.sub(x, x),
    "x + -x": lambda o, x: o.add(x, o.neg(x)),
    "x / x": lambda o, x: o.div(x, x),
    "x * x / x": lambda o, x: o.div(o.mul(x, x), x),
    "x * (1 / x)": lambda o, x: o.mul(x, o.reciprocal(x)),
    "sqrt(x) ** 2": lambda o, x: o.square(o.sqrt(x)),
    "sqrt(x * x)": lambda o, x: o.sqrt(o.mul(x, x)),
    "exp(log(x))": lambda o, x: o.exp(o.log(x)),
    "x == x": lambda o, x: o.equal(x, x),
    "not x < 0": lambda o, x: o.not_(o.less(x, ZERO)),
    "0 if x < 0 else x": lambda o, x: o.where(o.less(x, ZERO), ZERO, x),
    "x if x > 0 else 0": lambda o, x: o.where(o.greater(x, ZERO), x, ZERO),
}


@pytest.mark.parametrize("chain", CHAINS)
def test_rounding_and_nan_survive_fusion(cpu, gpu, chain):
    y = CHAINS[chain](gpu, VALUES)
    assert y.device_type == "gpu"
    np.testing.assert_allclose(y.numpy(), CHAINS[chain](cpu, VALUES).numpy(), rtol=2e-5)


def test_the_logarithm_of_a_tiny_probability_is_finite(gpu):
    x = np.float32([0, -90, -95, -200])
    np.testing.assert_allclose(gpu.log(gpu.softmax(x)).numpy(), x, atol=1e-4)
    np.testing.assert_allclose(gpu.log(gpu.sigmoid(x)).numpy(), -np.logaddexp(0, -x.astype(np.float64)), atol=1e-4)


def test_a_chain_of_long_functions_is_cut_into_short_shaders(gpu):
    def draws(function, formula):
        y = want = np.linspace(0, 1, 64, dtype=np.float32)
        with steps_of(gpu) as drawn:
            for _ in range(70):
                y, want = function(y), formula(want)
            np.testing.assert_allclose(y.numpy(), want, atol=1e-4)
        return len(drawn)

    assert draws(gpu.sin, np.sin) >= 6 * draws(gpu.abs, np.abs)
