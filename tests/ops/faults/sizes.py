"""Shapes, data movement, large sizes and long loops."""

import numpy as np

from tests.ops.faults.cases import case
from tests.ops.graph import INT64_MAX, Graph, f32, i64


@case()
def rank_zero():
    """Rank: scalars as inputs, outputs and Gather indices."""
    g = Graph()
    scalar, x = g.feed(f32(2.5)), g.x(3, 5)
    total = g.op("Mul", g.op("ReduceSum", x, keepdims=0), scalar)
    return g.done(total, g.op("Div", scalar, g.op("Exp", x)), g.op("Gather", x, g.feed(i64(-2)), axis=1))


@case()
def rank_seven():
    """Rank: seven axes through Transpose, a broadcast and a reduction."""
    g = Graph()
    y = g.op("Transpose", g.x(2, 3, 2, 5, 2, 3, 2), perm=[6, 3, 0, 5, 1, 4, 2])
    y = g.op("Add", y, g.x(5, 1, 3, 1, 2, 1))
    return g.done(y, g.op("ReduceSum", y, i64([1, 4, 6]), keepdims=0))


@case()
def zero_size():
    """Empty tensors: no texture has zero texels, yet they concatenate, map and sum."""
    g = Graph()
    empty, x = g.x(2, 0, 3), g.x(2, 5, 3)
    nothing = g.op("Slice", x, i64([3]), i64([3]), i64([2]))
    joined = g.op("Concat", empty, x, empty, axis=1)
    return g.done(joined, g.op("Relu", empty), g.op("ReduceSum", empty, i64([1])), nothing)


@case()
def broadcast_both_ways():
    """Broadcasting: each side stretches, and one channel must fill all four lanes."""
    g = Graph()
    pairs = [((2, 1, 4, 1), (1, 5, 1, 3)), ((3,), (2, 3, 3, 3)), ((1, 6, 2, 2), (1, 1, 2, 2)), ((2, 2), (1,))]
    return g.done(*(g.op("Div", g.x(*a), g.x(*b, low=1, high=2)) for a, b in pairs))


@case()
def matmul_batch_broadcast():
    """Broadcasting: MatMul batch axes on both sides, and rank-1 operands."""
    g = Graph()
    a, b, vector = g.x(2, 1, 3, 5), g.x(3, 5, 2), g.x(5)
    return g.done(g.op("MatMul", a, b), g.op("MatMul", a, vector), g.op("MatMul", vector, b))


@case()
def concat_many_inputs():
    """Sampler limit: Concat of 17 and of 33 inputs, one more than fills whole passes."""
    g = Graph()
    parts = [g.x(1, 1 + k % 3, 2, 3) for k in range(33)]
    return g.done(g.op("Concat", *parts[:17], axis=1), g.op("Concat", *parts, axis=1))


@case()
def slice_negative_steps():
    """Slice: negative steps on the packed axis and on several axes at once."""
    g = Graph()
    x = g.x(2, 7, 5, 6)
    several = g.op("Slice", x, i64([100, -2, 4]), i64([-100, 0, 1]), i64([1, -1, 2]), i64([-3, -2, -1]))
    return g.done(g.op("Slice", x, i64([5]), i64([0]), i64([1]), i64([-1])), several)


@case()
def depth_to_space_modes():
    """Channel order: DepthToSpace in DCR and CRD modes."""
    g = Graph()
    x = g.x(2, 12, 2, 3)
    return g.done(*(g.op("DepthToSpace", x, blocksize=2, mode=m) for m in ("DCR", "CRD")))


@case()
def longer_than_a_texture():
    """Texture size: one axis longer than any texture side, in each position."""
    g = Graph()
    vector = g.op("Slice", g.op("Neg", g.x(140_003)), i64([3]), i64([INT64_MAX]))
    table = g.op("Gather", g.x(70_001, 3), g.feed(i64([0, 16_384, 32_769, 65_536, -1])))
    return g.done(vector, table, g.op("Conv", g.x(1, 2, 1, 70_001), g.random(3, 2, 1, 3)))


@case(rtol=0, atol=0)
def index_above_2_24():
    """Index precision: positions above 2**24 are not exact in a float."""
    g = Graph()
    x = g.rng.random(2**24 + 11, dtype=np.float32)
    x[2**24 + 5] = 2
    x = g.feed(x)
    return g.done(g.op("Gather", x, g.feed(i64([1, 2**24 - 1, 2**24 + 1, 2**24 + 3, -2]))), g.op("ArgMax", x))


@case(rtol=0, atol=0)
def long_reduction():
    """Loop limit: more than 65,535 texels in one reduction, with the maximum at the end."""
    g = Graph()
    x = f32(g.rng.integers(0, 4, (2, 300_001)))
    x[:, -2] = 9
    x = g.feed(x)
    return g.done(g.op("ReduceSum", x, i64([1])), g.op("ReduceMax", x, i64([1])), g.op("ArgMax", x, axis=1))


@case(rtol=0, atol=0)
def long_dot_product():
    """Loop limit: a MatMul inner axis of more than 65,535 texels."""
    g = Graph()
    a, b = (f32(g.rng.integers(0, 3, s)) for s in ((2, 270_001), (270_001, 3)))
    return g.done(g.op("MatMul", g.feed(a), b))


@case()
def long_nested_loops():
    """Loop limit: short nested loops whose iterations together exceed 65,535."""
    g = Graph()
    x = g.feed(f32(g.rng.integers(0, 4, (1, 3, 300, 301))))
    return g.done(g.op("GlobalAveragePool", x), g.op("Conv", x, f32(g.rng.integers(0, 3, (2, 3, 299, 300)))))


@case(rtol=1e-3)
def sum_drift():
    """Accumulation: one running float32 sum of a million equal terms drifts by about 1%."""
    g = Graph()
    x = g.feed(np.full((1, 1, 1000, 1000), 0.1, np.float32))
    return g.done(g.op("ReduceSum", x), g.op("ReduceMean", x))


@case(atol=2e-3)
def variance_with_large_mean():
    """Cancellation: E[x*x] - E[x]**2 loses the variance when the mean is large."""
    g = Graph()
    x = g.x(2, 3, 4, 6, low=1998, high=2002)
    layer = g.op("LayerNormalization", x, g.random(6), g.random(6))
    return g.done(layer, g.op("InstanceNormalization", x, g.random(3), g.random(3)))
