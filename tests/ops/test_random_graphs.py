"""Fused shaders, CPUOps and onnxruntime agree on random graphs. PIXELOPS_RANDOM_GRAPHS sets how many."""

import math
import os

import numpy as np
import onnx.printer
import pytest
from onnx import helper

from pixelops import InferenceSession
from tests.host.oracle import onnxruntime_session
from tests.ops.graph import Graph, assert_close, f32, i64

GRAPHS = int(os.environ.get("PIXELOPS_RANDOM_GRAPHS", "30"))
LARGEST = 6000  # elements


class RandomGraph(Graph):
    """Each step reads one of the tensors so far, and is continuous in it, so that rounding cannot flip a choice."""

    def __init__(self, seed):
        super().__init__(opset=21, seed=seed)
        for _ in range(self.between(1, 2)):
            self.x(*self.between(1, 9, self.pick(1, 2, 3, 4, 4, 4, 4, 5)))
        self.values = dict(self.feeds)  # what onnxruntime computes for each usable tensor
        for _ in range(self.between(3, 14)):
            self.grow()

    def grow(self):
        name = self.pick(list(self.values)[-1], self.pick(*self.values))
        step = self.pick(*STEPS)
        before = len(self.nodes)
        if (output := step(self, name, self.values[name].shape)) is None:
            return
        [value] = onnxruntime_session(self.done(output)[0]).run(None, self.feeds)
        if 0 < value.size <= LARGEST and value.ndim and np.abs(value).max() < 100:
            self.values[output] = value
        else:
            del self.nodes[before:]

    def finish(self):
        """Tensors that nothing reads are outputs, and so are a few that something does."""
        read = {name for node in self.nodes for name in node.input}
        outputs = [name for name in self.values if name not in read or self.rng.random() < 0.1]
        return self.done(*outputs, self.op("Neg", list(self.values)[-1]))

    def partner(self, shape):
        """A tensor that broadcasts with `shape`: one from the graph, a new input or a constant."""
        fitting = [name for name, value in self.values.items() if broadcasts(value.shape, shape)]
        fresh = [self.pick(1, size, size) for size in shape[self.between(0, len(shape)) :]]
        return self.pick(*fitting) if self.rng.random() < 0.5 else self.pick(self.feed, self.const)(self.random(*fresh))

    def axis(self, shape):
        return self.between(0, len(shape) - 1)


def broadcasts(a, b):
    return all(m == n or 1 in (m, n) for m, n in zip(a[::-1], b[::-1], strict=False))


def unary(g, x, shape):
    return g.op(g.pick("Relu", "Sigmoid", "Tanh", "Abs", "Neg", "LeakyRelu", "Elu", "Erf", "HardSwish", "Cos"), x)


def binary(g, x, shape):
    return g.op(g.pick("Add", "Add", "Sub", "Mul", "Max", "Min"), *g.rng.permutation([x, g.partner(shape)]).tolist())


def undefined_in_unused_lanes(g, x, shape):
    positive = g.op("Add", g.op("Abs", x), g.random(*shape, low=0.5, high=2))
    return g.pick(lambda: g.op("Log", positive), lambda: g.op("Div", x, positive))()


def select(g, x, shape):
    other = g.partner(shape)
    return g.op("Where", g.op("Less", x, other), x, other)


def transpose(g, x, shape):
    return g.op("Transpose", x, perm=g.rng.permutation(len(shape)).tolist())


def reshape(g, x, shape):
    rest, sizes = math.prod(shape), []
    for _ in range(g.between(0, 4)):
        sizes.append(g.pick(*(size for size in range(1, min(rest, 24) + 1) if rest % size == 0)))
        rest //= sizes[-1]
    return g.op("Reshape", x, g.rng.permutation([*sizes, rest]))


def cut(g, x, shape):
    axis, step = g.axis(shape), g.pick(1, 1, 2, -1, -3)
    return g.op("Slice", x, i64([g.between(0, shape[axis] - 1)]), i64([99 * step]), i64([axis]), i64([step]))


def pad(g, x, shape):
    pads = i64([g.between(0, min(size - 1, 2)) for size in shape * 2])
    return g.op("Pad", x, pads, g.random(), mode=g.pick("constant", "reflect", "edge", "wrap"))


def stretch(g, x, shape):
    counts = i64([g.pick(1, 1, 2, 3) for _ in shape])
    return g.op("Tile", x, counts) if g.rng.random() < 0.5 else g.op("Expand", x, np.where(i64(shape) == 1, counts, 1))


def concat(g, x, shape):
    axis = g.axis(shape)
    rest = (len(shape), shape[:axis], shape[axis + 1 :])
    fitting = [name for name, y in g.values.items() if (y.ndim, y.shape[:axis], y.shape[axis + 1 :]) == rest]
    fresh = g.random(*shape[:axis], g.between(1, 5), *shape[axis + 1 :])
    return g.op("Concat", x, *(g.pick(*fitting, fresh) for _ in range(g.between(1, 3))), axis=axis)


def gather(g, x, shape):
    axis, op_type = g.axis(shape), g.pick("Gather", "GatherElements")
    sizes = g.between(1, 4, g.between(0, 2)) if op_type == "Gather" else [g.between(1, size) for size in shape]
    indices = i64(g.between(-shape[axis], shape[axis] - 1, sizes))
    return g.op(op_type, x, g.pick(g.feed, g.const)(indices), axis=axis)


def reduce(g, x, shape):
    axes = g.rng.permutation(len(shape))[: g.between(1, 2)]
    return g.op(g.pick("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"), x, axes, keepdims=g.between(0, 1))


def along_an_axis(g, x, shape):
    op_type, axis = g.pick("Softmax", "CumSum", "LayerNormalization"), g.axis(shape)
    if op_type == "LayerNormalization":
        return g.op(op_type, x, g.random(*shape[axis:]), axis=axis, epsilon=0.1)
    return g.op(op_type, x, axis=axis) if op_type == "Softmax" else g.op(op_type, x, i64(axis))


def matmul(g, x, shape):
    fitting = [name for name, y in g.values.items() if y.ndim == 2 and y.shape[0] == shape[-1]]
    return g.op("MatMul", x, g.pick(*fitting, g.random(shape[-1], g.between(1, 9)) / f32(math.sqrt(shape[-1]))))


def windows(g, shape):
    kernel = [g.between(1, min(size, 3)) for size in shape[2:]]
    pads = [g.between(0, (side - 1) // 2 + (side == 2 and end)) for end in (0, 1) for side in kernel]
    return {"kernel_shape": kernel, "pads": pads, "strides": [g.pick(1, 1, 2) for _ in kernel]}


def conv(g, x, shape):
    if not 3 <= len(shape) <= 5:
        return None
    group, options = g.pick(1, 1, *(n for n in range(1, 10) if shape[1] % n == 0)), windows(g, shape)
    outputs, op_type = g.between(1, 9 if group == 1 else 2), g.pick("Conv", "Conv", "Conv", "ConvTranspose")
    channels = (outputs * group, shape[1] // group) if op_type == "Conv" else (shape[1], outputs)
    w = g.random(*channels, *options["kernel_shape"]) / f32(math.sqrt(shape[1]))
    return g.op(op_type, x, g.pick(g.const, g.const, g.feed)(w), g.random(outputs * group), group=group, **options)


def pool(g, x, shape):
    return g.op(g.pick("MaxPool", "AveragePool"), x, **windows(g, shape)) if 3 <= len(shape) <= 5 else None


def picture(g, x, shape):
    if len(shape) != 4:
        return None
    if shape[1] % 4 == 0 and g.rng.random() < 0.7:
        return g.op("DepthToSpace", x, blocksize=2, mode=g.pick("DCR", "CRD"))
    if g.rng.random() < 0.3:
        return g.op("InstanceNormalization", x, g.random(shape[1]), g.random(shape[1]), epsilon=0.1)
    return g.op("Resize", x, "", f32([1, 1, g.pick(1, 2), g.pick(2, 3)]), mode=g.pick("nearest", "linear"))


STEPS = [unary, unary, binary, binary, binary, undefined_in_unused_lanes, select, transpose, reshape, cut, pad]
STEPS += [stretch, concat, gather, reduce, along_an_axis, matmul, conv, conv, conv, pool, picture, picture]


@pytest.mark.parametrize("seed", range(GRAPHS))
def test_random_graph(ops, seed):
    model, feeds = RandomGraph(seed).finish()
    print(onnx.printer.to_text(helper.make_graph(model.graph.node, "nodes", model.graph.input, model.graph.output)))
    on_gpu, oracle = ops.device_type == "gpu", onnxruntime_session(model)
    session, before = InferenceSession(model, ops=ops, strict=on_gpu), on_gpu and ops.draws
    for sign in 1, -1:  # the second run replays the plan
        signed = {name: np.asarray(x * sign) if x.dtype.kind == "f" else x for name, x in feeds.items()}
        for actual, expected in zip(session.run(None, signed), oracle.run(None, signed), strict=True):
            assert_close(actual, expected, atol=1e-4 * max(1, np.abs(expected).max()))
    assert not on_gpu or ops.draws > before
