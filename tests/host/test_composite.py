"""Operators written in other operators, which must need no CPU when they run on the GPU."""

import numpy as np
import pytest

from pixelops.ops.core.fallbacks import watching
from tests.host.oracle import agree, i64, normal

CASES = {
    "MeanVarianceNormalization": lambda rng: ([normal(rng, 2, 5, 3, 7) + 9], {"axes": [1, 3]}),
    "CenterCropPad": lambda rng: ([normal(rng, 7, 3, 4), i64([7, 4])], {"axes": [-1, 0]}),
    "AffineGrid": lambda rng: ([normal(rng, 2, 3, 4), i64([2, 1, 3, 2, 5])], {}),
    "SwiGLU": lambda rng: ([normal(rng, 3, 7), normal(rng, 3, 7)], {"alpha": 0.6}),
    "GeGLU": lambda rng: ([normal(rng, 3, 7), normal(rng, 3, 7)], {"approximate": "tanh"}),
    "RotaryEmbedding": lambda rng: (
        [normal(rng, 2, 3, 20), normal(rng, 9, 3), normal(rng, 9, 3), rng.integers(0, 9, (2, 3))],
        {"interleaved": 1, "num_heads": 2, "rotary_embedding_dim": 6},
    ),
    "CausalConvWithState": lambda rng: (
        [normal(rng, 2, 5, 3), normal(rng, 5, 1, 3), normal(rng, 5), normal(rng, 2, 5, 4)],
        {"activation": "silu", "dilation": 2},
    ),
}


@pytest.mark.parametrize("op_type", CASES)
def test_in_shaders(gpu, rng, op_type):
    (inputs, attributes), before, fallbacks = CASES[op_type](rng), gpu.draws, []
    with watching(lambda what, tensors: fallbacks.append(what)):
        agree(gpu, op_type, *inputs, reference=True, tolerance=1e-4, **attributes)
    assert gpu.draws > before
    assert not fallbacks


def test_causal_conv_in_chunks_equals_one_call(cpu, rng):
    x, weight, state, parts = normal(rng, 2, 3, 9), normal(rng, 3, 1, 4), None, []
    for chunk in np.split(x, [1, 1, 6], 2):
        y, state = cpu.causal_conv_with_state(chunk, weight, None, state, dilation=2)
        parts.append(y)
    np.testing.assert_allclose(np.dstack(parts), cpu.causal_conv_with_state(x, weight, dilation=2)[0], atol=1e-6)
