"""Overflow, special values, integers and rounding."""

import numpy as np

from tests.ops.faults.cases import case
from tests.ops.graph import INF, INT64_MAX, INT64_MIN, NAN, Graph, f32, i32, i64

LARGE = f32([-1e30, -1e4, -200, -89, -45, -11, -1, 0, 1, 11, 45, 89, 200, 1e4, 1e30])


@case()
def tanh_large():
    """Overflow: tanh built from exp gives inf/inf for large arguments."""
    g = Graph()
    return g.done(g.op("Tanh", g.feed(LARGE.copy())))


@case()
def sigmoid_softplus_large():
    """Overflow: exp inside Sigmoid, Softplus and the unselected branch of Elu."""
    g = Graph()
    x = g.feed(LARGE.copy())
    return g.done(g.op("Sigmoid", x), g.op("Softplus", x), g.op("Elu", x))


@case()
def softmax_large_logits():
    """Overflow: the softmax family needs the row maximum subtracted first."""
    g = Graph()
    x = g.feed(f32([[1000, 1001, 999, 0, -1000], [-1000, -1001, -1002, -1003, -1004], [0, 90, 180, 270, 360]]))
    return g.done(g.op("Softmax", x), g.op("LogSoftmax", x), g.op("ReduceLogSumExp", x, i64([1])))


@case()
def softmax_masked():
    """Masks: -inf, -1e9 and the lowest float must give exact zeros, even leading a row."""
    g = Graph()
    x = g.x(2, 6, 6)
    hidden = np.arange(6)[None, :] < np.arange(6)[:, None]
    masks = [f32(np.where(hidden, fill, 0)) for fill in (-INF, -1e9, np.finfo(np.float32).min)]
    return g.done(*(g.op("Softmax", g.op("Add", x, mask)) for mask in masks))


@case()
def pow_negative_base():
    """Undefined in GLSL: pow of a negative base with a whole exponent."""
    g = Graph()
    x = g.feed(f32([-3, -2, -0.5, -1, 2, -1.5, -4]))
    varied = g.feed(f32([2, 3, -1, 101, -2, -3, 0]))
    return g.done(g.op("Pow", x, varied), g.op("Pow", x, f32(2)), g.op("Pow", x, i64(3)))


@case(open_because="Pow's text does not cover these points; the C99 results are expected")
def pow_zero_and_fraction():
    """Undefined in GLSL: 0**0, zero to a negative power, a negative base to a fraction."""
    g = Graph()
    return g.done(g.op("Pow", g.feed(f32([0, 0, 0, 0, -9, 5])), g.feed(f32([0, 2, 0.5, -1, 0.5, 0]))))


@case(open_because="only Sqrt's text covers arguments outside the domain; IEEE 754 results are expected")
def outside_domain():
    """Undefined in GLSL: log and sqrt of zero or less, and division by zero."""
    g = Graph()
    x = g.feed(f32([-2, 0, 4, -0.25, 1]))
    return g.done(g.op("Log", x), g.op("Sqrt", x), g.op("Div", x, g.feed(f32([0] * 5))))


@case()
def nan_and_inf_tests():
    """Special values: a shader compiler may fold away isnan, isinf and x == x."""
    g = Graph()
    x = g.feed(f32([NAN, INF, -INF, 0, 3.4e38, -1, NAN]))
    return g.done(g.op("IsNaN", x), g.op("IsInf", x), g.op("IsInf", x, detect_negative=0), g.op("Equal", x, x))


@case()
def inf_through_min_max_clip():
    """Special values: infinities through Min, Max, Clip, Relu and ReduceMax."""
    g = Graph()
    a = g.feed(f32([[-INF, INF, 1, -INF, -3e38], [-INF, 2, INF, -5, -2e38]]))
    b = g.feed(f32([-INF, 0, INF, 4, -1e38]))
    clipped = g.op("Clip", a, f32(-2), f32(6))
    return g.done(g.op("Min", a, b), g.op("Max", a, b), clipped, g.op("Relu", a), g.op("ReduceMax", a, i64([0])))


@case(open_because="the operators' text does not say whether NaN propagates; it is expected to")
def nan_through_min_max_clip():
    """Special values: GLSL min, max and clamp may swallow NaN."""
    g = Graph()
    a, b = g.feed(f32([NAN, 1, NAN, -2, 3])), g.feed(f32([0, NAN, NAN, 5, -1]))
    return g.done(g.op("Min", a, b), g.op("Max", a, b), g.op("Clip", a, f32(-1), f32(1)), g.op("Relu", a))


@case()
def where_ignores_unselected():
    """Special values: selecting by multiplication lets the other branch's NaN or inf in."""
    g = Graph()
    x = g.feed(f32([-1, 0, 2, -3, 5, 0, 9]))
    return g.done(g.op("Where", g.op("Greater", x, f32(0)), g.op("Log", x), f32(-7)))


@case(atol=0)
def constants_as_literals():
    """Shader source: infinite, huge, tiny, whole and negative constants printed as literals."""
    g = Graph()
    x = g.x(1, 3, 2, 2, low=1, high=2)
    padded = [g.op("Pad", x, i64([0, 0, 1, 0, 0, 0, 0, 1]), f32(v)) for v in (-INF, NAN)]
    scaled = [g.op("Mul", x, f32(v)) for v in (1e30, 1e-30, 3, 1.2345678e-5)]
    return g.done(*padded, *scaled, g.op("Sub", x, f32(-2)))


@case(atol=0)
def beyond_half_range():
    """Half precision: float32 values above 65504 or below 6e-8 must survive between nodes."""
    g = Graph()
    big = g.op("Conv", g.x(1, 5, 4, 4, low=1e3, high=2e3), g.random(3, 5, 3, 3, low=50, high=100))
    return g.done(big, g.op("Reciprocal", big), g.op("Sqrt", g.op("Mul", big, big)))


@case(rtol=4e-3, atol=4e-3)
def float16_graph():
    """Half precision: float16 inputs, weights and outputs, with an odd element count."""
    g = Graph()
    x, w = g.feed(g.random(1, 3, 5, 5).astype(np.float16)), g.random(5, 3, 3, 3).astype(np.float16)
    y = g.op("Relu", g.op("Conv", x, w))
    return g.done(y, g.op("Softmax", y, axis=1))


@case(rtol=0, atol=0)
def cast_through_float16():
    """Half precision: a Cast to float16 and back must round, not pass through."""
    g = Graph()
    half = g.op("Cast", g.feed(f32([0.1, 2049, 2051, 65504, 1e5, -1e5, 1.0004])), to=10)
    return g.done(half, g.op("Cast", half, to=1))


@case()
def int32_above_2_24():
    """Integers held as floats: int32 neighbours above 2**24 become equal."""
    g = Graph()
    a = g.feed(i32([2**24 + 1, 2**30 + 3, -(2**24) - 1, 123456789, 2**31 - 2]))
    after = g.op("Add", a, i32(1))
    return g.done(after, g.op("Sub", after, a), g.op("Equal", after, a))


@case()
def int64_above_2_32():
    """Integers held in 32 bits: int64 data loses its high half."""
    g = Graph()
    a = g.feed(i64([2**32 + 5, -(2**40) - 1, 2**53 + 1, 7, 2**62]))
    return g.done(g.op("Gather", a, i64([4, 2, 0, 1])), g.op("Add", a, i64(1)), g.op("Greater", a, i64(6)))


@case()
def slice_int64_sentinels():
    """Integers held in 32 bits: Slice bounds of INT64_MAX and INT64_MIN must be clamped."""
    g = Graph()
    x = g.x(2, 6, 5)
    bounds = [(1, INT64_MAX, 1), (INT64_MIN, 4, 1), (-1, INT64_MIN, -1), (0, 2**32 + 1, 2)]
    return g.done(*(g.op("Slice", x, i64([a]), i64([b]), i64([1]), i64([s])) for a, b, s in bounds))


@case()
def int_div_truncates():
    """Integer division: rounds toward zero, and n*k/k must not come out one short."""
    g = Graph()
    k = np.arange(1, 200)
    signs = g.op("Div", g.feed(i32([7, -7, 7, -7, -1, 0, -6])), g.feed(i32([2, 2, -2, -2, 3, -5, 3])))
    return g.done(signs, g.op("Div", g.feed(i32(np.outer([1, 3, 7], k))), g.feed(i32(k))))


@case()
def mod_signs():
    """Remainder signs: the divisor's for fmod=0, the dividend's for fmod=1."""
    g = Graph()
    a, b = g.feed(i32([7, -7, 7, -7, 6, -6, 0])), g.feed(i32([3, 3, -3, -3, -3, 3, 5]))
    p, q = g.feed(f32([5.5, -5.5, 5.5, -5.5, 41])), g.feed(f32([2, 2, -2, -2, 41]))
    return g.done(g.op("Mod", a, b), g.op("Mod", p, q, fmod=1))


@case(rtol=0, atol=0)
def round_half_to_even():
    """Rounding: ties go to the even neighbour, which floor(x + 0.5) gets wrong."""
    g = Graph()
    return g.done(g.op("Round", g.feed(f32([-2.5, -1.5, -0.5, 0.49999997, 0.5, 1.5, 2.5, 3.5, 8388609]))))


@case(open_because="Cast's text does not name the float-to-integer rounding; truncation is expected")
def cast_truncates():
    """Rounding: a Cast to int or bool must change the value even if the storage stays float."""
    g = Graph()
    x = g.feed(f32([-2.7, -0.9, 0, 0.4, 1.5, 2.999, 100.5]))
    return g.done(*(g.op("Cast", g.op("Cast", x, to=kind), to=1) for kind in (6, 9)))


@case()
def argmax_ties():
    """Ties: ArgMax takes the first or the last index, within and across texels."""
    g = Graph()
    x = g.feed(f32(g.rng.integers(0, 3, (2, 11, 3, 7))))
    return g.done(*(g.op("ArgMax", x, axis=a, select_last_index=s) for a in (1, 3) for s in (0, 1)))
