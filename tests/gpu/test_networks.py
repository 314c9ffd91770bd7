"""Random networks with channels enough for every kernel, so that each layout meets each kind of reader."""

import dataclasses
import os

import numpy as np
import pytest

from pixelops.gpu.kernels.costs import HARDWARE
from pixelops.gpu.kernels.library import CONV_KERNELS
from pixelops.support.tensor import constant
from tests.devices import forcing

NETWORKS = int(os.environ.get("PIXELOPS_RANDOM_NETWORKS", 10))


def conv(ops, rng, x, channels=None):
    depth, window = x.shape[1], int(rng.choice([1, 3]))
    group = depth if channels is None and rng.random() < 0.3 else 1
    stride = 2 if channels is None and rng.random() < 0.2 else 1
    channels = channels or (depth if group > 1 else int(rng.choice([10, 16, 20, 32, 44])))
    w = rng.standard_normal((channels, depth // group, window, window), np.float32)
    bias = constant(rng.standard_normal(channels, np.float32))
    pads = [window // 2] * 4
    if min(x.shape[2:]) > 1 and rng.random() < 0.3:
        x, pads = ops.pad(x, [0, 0, *pads[:2]] * 2, mode=str(rng.choice(["edge", "reflect"]))), None
    return ops.conv(x, constant(w / w[0].size ** 0.5), bias, pads=pads, strides=[stride] * 2, group=group)


JOINS = [
    lambda ops, rng, x: ops.relu(x),
    lambda ops, rng, x: ops.add(x, conv(ops, rng, ops.tanh(x), x.shape[1])),
    lambda ops, rng, x: ops.add(conv(ops, rng, x, 16), conv(ops, rng, x, 16)),
    lambda ops, rng, x: ops.concat(x, conv(ops, rng, x, 12), axis=1),
    lambda ops, rng, x: ops.mul(x, ops.sigmoid(ops.global_average_pool(x))),
    lambda ops, rng, x: ops.max_pool(x, kernel_shape=[2, 2], pads=[1, 1, 0, 0]),
    lambda ops, rng, x: ops.resize(x, None, [1.0, 1.0, 2.0, 2.0]),
    lambda ops, rng, x: ops.transpose(x, perm=[0, 1, 3, 2]),
    lambda ops, rng, x: ops.slice(x, [1], [x.shape[1]], [1]),
]


def network(ops, seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rng.integers(1, 3), 16, *rng.integers(3, 16, 2)), np.float32)
    for _ in range(3):
        x = JOINS[rng.integers(len(JOINS))](ops, rng, conv(ops, rng, x))
    return x.numpy()


@pytest.mark.parametrize("seed", range(NETWORKS))
def test_random_network(cpu, gpu, seed):
    rng = np.random.default_rng([seed, 1])
    usable = [k for k in CONV_KERNELS if k.block.texels <= gpu.pool.context.limits.outputs and not k.unrolled]
    ops = forcing(gpu, *dict.fromkeys([CONV_KERNELS[0], *(usable[n] for n in rng.integers(len(usable), size=5))]))
    library = ops.engine.resources.library
    library.figures = HARDWARE._replace(in_flight=0, draw_seconds=0, draw_fragments=0)
    library.family = dataclasses.replace(library.family, compile_seconds=0)
    library.prefers_planes = lambda p, _: (
        seed % 2
        and (p.windows.size, p.windows.strides, p.group, p.depth % 4, p.channels % 4) == ((3, 3), (1, 1), 1, 0, 0)
    )
    want = network(cpu, seed)
    np.testing.assert_allclose(network(ops, seed), want, rtol=0, atol=1e-5 * np.abs(want).max())
    assert ops.draws
