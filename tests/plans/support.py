"""Counts what a new size must not cost."""

from collections import Counter

import numpy as np

from pixelops.gpu.execution import resources
from pixelops.gpu.planning import draws
from tests.ops.graph import Graph, f32, i64


def watch(monkeypatch):
    """How many shaders have been written, compiled and given weights, from now on."""
    counts = Counter()

    def counted(owner, name, kind, amount=lambda *_: 1):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: counts.update({kind: amount(*a)}) or real(*a, **k))

    counted(draws.Reader, "source", "written")
    counted(resources.Programs, "start", "asked to compile")
    counted(resources, "_arranged", "uploaded", len)
    return counts


def convolutions(seed=1):
    g = Graph(seed=seed)
    g.declare("x", np.float32, ["n", 3, "h", "w"])
    y = g.op("Relu", g.op("Conv", "x", g.random(16, 3, 3, 3), g.random(16), pads=[1] * 4, strides=[2, 2]))
    y = g.op("Mul", y, g.op("Sigmoid", g.op("GlobalAveragePool", y)))
    y = g.op("Resize", g.op("Conv", y, g.random(400, 16, 1, 1)), "", f32([1, 1, 2, 2]), mode="linear")
    return g.done(g.op("Conv", y, g.random(3, 400, 3, 3) / f32(60), pads=[1] * 4))[0]


def picture(n, h, w):
    return {"x": np.random.default_rng([n, h, w]).random((n, 3, h, w), np.float32)}


def decoder():
    """One token's attention over a cache that grows."""
    g = Graph()
    g.declare("token", np.int64, [1, 1])
    g.declare("past", np.float32, [1, 2, "length", 8])
    place = g.op("Gather", g.op("Shape", "past"), i64([2]))
    x = g.op("Add", g.op("Gather", g.random(50, 16), "token"), g.op("Gather", g.random(512, 16), place))
    q, k = (g.op("Reshape", g.op("MatMul", x, g.random(16, 16)), i64([1, 2, 1, 8])) for _ in range(2))
    cache = g.op("Concat", "past", k, axis=2)
    weights = g.op("Softmax", g.op("MatMul", q, g.op("Transpose", cache, perm=[0, 1, 3, 2])))
    return g.done(g.op("MatMul", weights, cache), cache)[0]


def detector():
    """Its count of boxes depends on the picture, and shaders go on to work on them."""
    g = Graph()
    g.declare("x", np.float32, [1, 3, 32, 32])
    cells = g.op("Reshape", g.op("Conv", "x", g.random(5, 3, 4, 4) / f32(4), strides=[4, 4]), i64([1, 5, -1]))
    places = f32(np.stack([*np.indices((8, 8)).reshape(2, -1), np.ones(64), np.ones(64)]))
    boxes = g.op("Add", g.op("Sigmoid", g.op("Slice", cells, i64([0]), i64([4]), i64([1]))), places)
    boxes = g.op("Transpose", boxes, perm=[0, 2, 1])
    scores = g.op("Slice", cells, i64([4]), i64([5]), i64([1]))
    kept = g.op("NonMaxSuppression", boxes, scores, i64([64]), f32([0.4]), f32([0.3]), center_point_box=1)
    chosen = g.op("Gather", g.op("Squeeze", boxes, i64([0])), g.op("Gather", kept, i64(2), axis=1))
    return g.done(g.op("Softmax", g.op("MatMul", chosen, g.random(4, 7))), chosen)[0]
