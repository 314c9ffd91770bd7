"""Random graphs whose inputs have open sizes, with the shape arithmetic that exporters write."""

import numpy as np

from tests.host.oracle import onnxruntime_session
from tests.ops import test_random_graphs as fixed
from tests.ops.graph import INT64_MAX, Graph, f32, i64

PROBES = [{"a": 5, "b": 6, "c": 7}, {"a": 8, "b": 11, "c": 4}]  # a step is kept only if it works at both


class OpenGraph(fixed.RandomGraph):
    def __init__(self, seed):
        Graph.__init__(self, opset=21, seed=seed)
        fixed_size = self.pick(3, 4, 8, 16)
        forms = ["a"], ["a", "b"], ["a", fixed_size], [1, "a", fixed_size], ["a", "b", fixed_size], [1, fixed_size, "a"]
        pictures = [1, fixed_size, "a", "b"], ["c", fixed_size, "a", "b"], [1, fixed_size, "a", "b"]
        self.dims = dict.fromkeys(["x", "y"][: self.between(1, 2)], self.pick(*forms, *pictures, *pictures))
        for name, dims in self.dims.items():
            self.declare(name, np.float32, dims)
        self.values = self.feeds_at(PROBES[0])
        for _ in range(self.between(6, 16)):
            self.grow()

    def feeds_at(self, sizes):
        shapes = {name: [sizes.get(size, size) for size in dims] for name, dims in self.dims.items()}
        return self.feeds | {name: self.random(*shape) for name, shape in shapes.items()}

    def grow(self):
        name, before = self.pick(list(self.values)[-1], self.pick(*self.values)), len(self.nodes)
        try:
            if (output := self.pick(*STEPS)(self, name, self.values[name].shape)) is None:
                raise ValueError
            oracle = onnxruntime_session(self.done(output)[0])
            value, other = (oracle.run(None, self.feeds_at(sizes))[0] for sizes in PROBES)
            if not (0 < value.size <= fixed.LARGEST and value.ndim and other.size and np.abs(value).max() < 100):
                raise ValueError
            self.values[output] = value
        except Exception:  # onnxruntime's errors have no common class
            del self.nodes[before:]

    def size(self, x, axis):
        """As a vector of one element."""
        return self.op("Gather", self.op("Shape", x), i64([axis]))

    def some_size(self):
        name = self.pick(*self.values)
        size = self.size(name, self.axis(self.values[name].shape))
        change = self.pick("Add", "Sub", "Div", "Mod", "Mul", "Min", "Max", "", "", "")
        return self.op(change, size, i64([self.between(1, 4)])) if change else size


def merge_axes(g, x, shape):
    axis = g.axis(shape)
    kept = [g.size(x, other) for other in range(axis)]
    y = g.op("Reshape", x, g.op("Concat", *kept, i64([-1]), axis=0))
    return g.pick(y, g.op("Reshape", g.op("Softmax", y), g.op("Shape", x)))


def split_an_axis(g, x, shape):
    axis, parts = g.axis(shape), g.between(2, 4)
    spare = g.op("Mod", g.op("Neg", g.size(x, axis)), i64([parts]))
    y = g.op("Pad", x, g.op("Concat", i64([0]), spare, axis=0), "", i64([axis]), mode=g.pick("constant", "edge"))
    sizes = [g.size(y, other) for other in range(len(shape))]
    sizes[axis : axis + 1] = g.rng.permutation([g.const(i64([parts])), g.op("Div", sizes[axis], i64([parts]))])
    return g.op("Reshape", y, g.op("Concat", *sizes, axis=0))


def cut_by_a_size(g, x, shape):
    ends = g.pick((i64([0]), g.some_size()), (g.some_size(), i64([INT64_MAX])), (g.op("Neg", g.some_size()), i64([-1])))
    return g.op("Slice", x, *ends, i64([g.axis(shape)]), i64([g.pick(1, 1, 2)]))


def add_positions(g, x, shape):
    length = g.size(x, len(shape) - 1)
    places = g.op("Add", g.op("Range", i64(0), g.op("Squeeze", length), i64(1)), g.some_size())
    table = g.random(g.pick(24, 4096))
    codes = g.pick(g.op("Gather", table, places), g.op("Slice", table, i64([0]), length))
    return g.op("Add", x, g.pick(codes, g.op("Cos", g.op("Cast", places, to=1))))


def scale_by_a_size(g, x, shape):
    return g.op("Div", x, g.op("Sqrt", g.op("Add", g.op("Cast", g.some_size(), to=1), f32([1]))))


def attend(g, x, shape):
    if len(shape) < 2:
        return None
    scores = g.op("MatMul", x, g.op("Transpose", x, perm=[*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]))
    hidden = g.op("Trilu", g.op("Expand", f32(-9), g.op("Shape", scores, start=-2)), i64(1))
    return g.op("MatMul", g.op("Softmax", g.pick(scores, g.op("Add", scores, hidden))), x)


def join(g, x, shape):
    return g.op("Concat", *g.rng.permutation([x, g.pick(x, *g.values), g.op("Neg", x)]), axis=g.axis(shape))


def resize(g, x, shape):
    mode = g.pick("nearest", "linear", "cubic")
    scales = f32([1, 1, g.pick(0.5, 1, 1.5, 2, 2), g.pick(0.75, 2, 2, 3)])
    if g.rng.random() < 0.5:
        return g.op("Resize", x, "", np.maximum(np.round(scales), 1), mode=mode)
    sizes = g.op("Floor", g.op("Mul", g.op("Cast", g.op("Shape", x), to=1), scales))
    return g.op("Resize", x, "", "", g.op("Cast", sizes, to=7), mode=mode)


def same_windows(g, x, shape):
    if len(shape) not in (3, 4):
        return None
    kernel, strides = [3] * (len(shape) - 2), [g.pick(1, 2)] * (len(shape) - 2)
    if g.rng.random() < 0.5:
        return g.op("Conv", x, g.random(8, shape[1], *kernel) / f32(3), auto_pad="SAME_UPPER", strides=strides)
    return g.op(
        g.pick("MaxPool", "AveragePool"),
        x,
        kernel_shape=kernel,
        strides=strides,
        pads=[1] * 2 * len(kernel),
        ceil_mode=1,
    )


def keep_some(g, x, shape):
    """The count depends on the data, and on a feed itself, so that rounding cannot change it."""
    chosen = g.op("NonZero", g.op("Greater", g.op("Reshape", "x", i64([-1])), f32(0.5)))
    values = g.op("Gather", g.op("Reshape", "x", i64([-1])), g.op("Squeeze", chosen, i64([0])))
    return g.pick(g.op("Tanh", values), g.op("Add", x, g.op("ReduceSum", g.op("Mul", values, f32(0.01)))))


def count_from_data(g, x, shape):
    count = g.op("Cast", g.op("Mul", g.op("Abs", g.op("ReduceMax", "x", keepdims=0)), f32(40)), to=7)
    return g.op("Sin", g.op("Cast", g.op("Range", i64(0), count, i64(1)), to=1))


STEPS = [*fixed.STEPS, fixed.reduce, fixed.reduce, fixed.along_an_axis, keep_some, count_from_data, scale_by_a_size]
STEPS += 2 * [merge_axes, split_an_axis, cut_by_a_size, add_positions, attend, join, resize, same_windows]
