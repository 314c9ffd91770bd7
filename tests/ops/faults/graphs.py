"""Graph structure and old opsets."""

import numpy as np

from tests.ops.faults.cases import case
from tests.ops.graph import SEED, Graph, f32, i64


@case()
def output_also_consumed():
    """Texture reuse: an early graph output must outlive its last consumer."""
    g = Graph()
    y = early = g.op("Add", g.x(1, 5, 3, 3), g.x(1, 5, 3, 3))
    for _ in range(3):
        y = g.op("Tanh", g.op("Conv", y, g.random(5, 5, 1, 1)))
    return g.done(y, early)


@case()
def output_without_work():
    """Graph outputs: an input, an initializer and two aliases of one tensor."""
    g = Graph()
    x, weight = g.x(2, 3), g.const(g.random(2, 3))
    y = g.op("Mul", x, weight)
    return g.done(x, weight, g.op("Identity", y), g.op("Dropout", y))


@case()
def same_tensor_twice():
    """Use counts: a node reads one tensor through several of its inputs."""
    g = Graph()
    y = g.op("Sin", g.x(5, 5))
    return g.done(g.op("Mul", y, y), g.op("Concat", y, y, y, axis=1), g.op("Gemm", y, y, y, transB=1))


@case()
def concat_of_one_tensor_twice():
    """Use counts: the last part of a Concat is also its first, and they share a texel."""
    g = Graph()
    x = g.x(2)
    return g.done(g.op("Concat", x, x, axis=0))


@case()
def fusion_with_two_consumers():
    """Fusion: a Conv result is needed both before and after its activation or normalisation."""
    g = Graph()
    x, w = g.x(1, 3, 5, 5), g.const(g.random(6, 3, 3, 3))
    first, second = g.op("Conv", x, w), g.op("Conv", x, w, pads=[1, 1, 1, 1])
    normal = g.op("BatchNormalization", second, g.random(6), g.random(6), g.random(6), g.random(6, low=1, high=2))
    return g.done(g.op("Add", g.op("Relu", first), first), normal, second)


@case()
def optional_inputs_skipped():
    """Optional inputs: an empty name holds the place of an absent input."""
    g = Graph()
    x = g.x(1, 3, 4, 4)
    return g.done(
        g.op("Clip", x, "", f32(0.25)),
        g.op("Clip", x, f32(-0.25), ""),
        g.op("Pad", x, i64([1, 2]), "", i64([-1])),
        g.op("Conv", x, g.random(2, 3, 1, 1), ""),
    )


@case()
def initializers_listed_as_inputs():
    """Initializers as inputs: one keeps its default and one is overridden by the feed."""
    g = Graph()
    x, weight, bias = g.x(1, 3, 4, 4), g.const(g.random(5, 3, 3, 3)), g.const(g.random(5))
    g.declare(weight, np.float32, [5, 3, 3, 3])
    g.feed(g.random(5), name=bias)
    return g.done(g.op("Conv", x, weight, bias))


@case()
def odd_tensor_names():
    """Shader source: tensor names that are not identifiers, or collide once cleaned."""
    g = Graph()
    y = g.feed(g.random(2, 5), name="input image:0")
    names = ['say "hi"', "two\nlines", "a*/b", "c//d\\", "température_温度", "main", "gl_x", "0", "a.b", "a_b", "{x}%s"]
    for name in names:
        y = g.op("Add", y, g.feed(g.random(2, 5), name=name), name=f"{name} */ out")
    return g.done(y)


@case()
def similar_nodes_differ():
    """Program cache: nodes alike in type and input shape differ in attributes or constants."""
    g = Graph()
    x = g.x(1, 4, 4, 4)
    leaky = [g.op("LeakyRelu", x, alpha=a) for a in (0.1, 0.3)]
    moved = [g.op("Transpose", x, perm=p) for p in ([0, 2, 1, 3], [0, 1, 3, 2])]
    sliced = [g.op("Slice", x, i64([k]), i64([k + 2]), i64([1])) for k in (0, 1)]
    return g.done(*leaky, *moved, *sliced)


def _other_image_sizes():
    g = Graph(seed=SEED + 1)
    return [{"x0": g.random(*s)} for s in ((2, 3, 9, 4), (1, 3, 7, 5), (1, 3, 2, 2), (1, 3, 5, 7))]


@case(later=_other_image_sizes)
def shapes_change_between_calls():
    """Dynamic shapes: programs, textures and folded Shape values go stale between calls."""
    g = Graph()
    x = g.feed(g.random(1, 3, 5, 7), dims=["n", 3, "h", "w"])
    y = g.op("Conv", x, g.random(5, 3, 3, 3), auto_pad="SAME_UPPER", strides=[2, 2])
    rows = g.op("Concat", g.op("Shape", y, end=2), i64([-1]), axis=0)
    return g.done(y, g.op("Softmax", g.op("Reshape", y, rows)), g.op("Shape", y))


@case()
def opset9_attribute_forms():
    """Old opsets: Clip, Pad, Slice, Unsqueeze and ReduceSum take attributes, not inputs."""
    g = Graph(opset=9)
    y = g.op("Clip", g.x(2, 3, 4), min=-0.5, max=0.25)
    y = g.op("Pad", y, pads=[0, 1, 0, 0, 1, 2], value=1.5)
    y = g.op("Unsqueeze", g.op("Slice", y, starts=[1], ends=[1000], axes=[2]), axes=[0])
    return g.done(y, g.op("ReduceSum", y, axes=[2], keepdims=0))


@case()
def opset11_softmax_flattens():
    """Old opsets: before 13, Softmax spans every axis from `axis` on, which defaults to 1."""
    g = Graph(opset=11)
    x = g.x(2, 3, 4, 5)
    return g.done(g.op("Softmax", x), g.op("LogSoftmax", x, axis=2))


@case(open_because="Upsample's text gives no coordinate rule for linear mode; asymmetric is expected")
def opset9_upsample():
    """Old opsets: Upsample uses asymmetric coordinates, unlike the default of Resize."""
    g = Graph(opset=9)
    x = g.x(1, 3, 3, 4)
    return g.done(*(g.op("Upsample", x, f32([1, 1, 2, 3]), mode=m) for m in ("nearest", "linear")))
