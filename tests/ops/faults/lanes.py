"""The unused lanes of the last texel."""

from tests.ops.faults.cases import case
from tests.ops.graph import INF, NAN, Graph, f32, i64


@case()
def lanes_log_then_sum():
    """Unused lanes: log(0) is -inf there and must stay out of a channel sum."""
    g = Graph()
    return g.done(g.op("ReduceSum", g.op("Log", g.x(1, 5, 3, 3, low=0.5, high=4)), i64([1])))


@case()
def lanes_div_then_conv():
    """Unused lanes: 0/0 is NaN there, and a zero weight does not cancel it."""
    g = Graph()
    ratio = g.op("Div", g.x(1, 3, 5, 5), g.x(1, 3, 5, 5, low=0.5, high=2))
    return g.done(g.op("Conv", ratio, g.random(6, 3, 3, 3)))


@case()
def lanes_exp_then_mean():
    """Unused lanes: exp(0) is 1 there and must enter neither the sum nor the count."""
    g = Graph()
    y = g.op("Exp", g.x(2, 6, 3, 5))
    return g.done(g.op("ReduceMean", y, i64([1])), g.op("ReduceMean", y, keepdims=0))


@case()
def lanes_softmax_negative_logits():
    """Unused lanes: a zero there outweighs every real logit."""
    g = Graph()
    x = g.x(2, 5, 3, 3, low=-205, high=-200)
    return g.done(g.op("Softmax", x, axis=1), g.op("Softmax", x, axis=-1))


@case()
def lanes_reduction_identity():
    """Unused lanes: zero is not neutral for max, argmax, min or product."""
    g = Graph()
    negative, positive = g.x(1, 7, 2, 3, low=-3, high=-1), g.x(1, 7, 2, 3, low=1, high=2)
    return g.done(
        g.op("ReduceMax", negative, i64([1])),
        g.op("ArgMax", negative, axis=1),
        g.op("ReduceMin", positive, i64([1])),
        g.op("ReduceProd", positive, i64([1])),
    )


@case()
def lanes_concat_unaligned():
    """Unused lanes: Concat parts start mid-texel and each has sigmoid(0) in its tail."""
    g = Graph()
    parts = [g.op("Sigmoid", g.x(2, c, 3, 3)) for c in (3, 1, 2, 5, 4)]
    return g.done(g.op("Concat", *parts, axis=1))


@case()
def lanes_reciprocal_then_matmul():
    """Unused lanes: 1/0 is inf there, on both sides of a dot product."""
    g = Graph()
    a, b = (g.op("Reciprocal", g.x(*s, low=0.5, high=2)) for s in ((3, 7), (7, 5)))
    return g.done(g.op("MatMul", a, b))


@case()
def lanes_slice_drops_nan():
    """Unused lanes: a channel that Slice removed holds NaN and shares a kept texel."""
    g = Graph()
    x = g.random(1, 8, 4, 4)
    x[:, 6], x[:, 7] = NAN, INF
    kept = g.op("Slice", g.feed(x), i64([0]), i64([6]), i64([1]))
    return g.done(g.op("Conv", kept, g.random(2, 6, 1, 1)), g.op("ReduceSum", kept, i64([1])))


@case()
def lanes_pad_channels():
    """Unused lanes: Pad turns them into real channels after a scalar Add wrote to them."""
    g = Graph()
    y = g.op("Add", g.x(1, 3, 2, 2), f32(7))
    return g.done(g.op("Pad", y, i64([0, 0, 0, 0, 0, 3, 0, 0])), g.op("Pad", y, i64([0, 1, 0, 0, 0, 1, 0, 0])))


@case()
def reshape_repacks():
    """Packed layout: Flatten and Reshape must move data, not only relabel it."""
    g = Graph()
    flat = g.op("Flatten", g.op("Conv", g.x(2, 2, 3, 5), g.random(3, 2, 1, 1)))
    image = g.op("Reshape", g.op("Gemm", flat, g.random(30, 45), transB=1), i64([0, 5, -1, 2]))
    return g.done(flat, g.op("Conv", image, g.random(3, 5, 1, 1)))
