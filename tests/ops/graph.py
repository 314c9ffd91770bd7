"""Builds small ONNX graphs, and compares what pixelops makes of them with onnxruntime."""

import numpy as np
from onnx import helper, shape_inference

from pixelops import InferenceSession
from tests.host.oracle import f32, i64, onnxruntime_session

__all__ = ["INF", "INT64_MAX", "INT64_MIN", "NAN", "SEED", "Graph", "agree", "assert_close", "f32", "i32", "i64"]

SEED = 1
INF, NAN = float("inf"), float("nan")
INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1


def i32(values):
    return np.asarray(values, np.int32)


class Graph:
    """A seeded model under construction. Tensors are referred to by name."""

    def __init__(self, opset=19, seed=SEED):
        self.opset = opset
        self.rng = np.random.default_rng(seed)
        self.nodes, self.inputs, self.initializers, self.feeds = [], [], [], {}

    def random(self, *shape, low=-1.0, high=1.0):
        return f32(self.rng.uniform(low, high, shape))

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def between(self, low, high, count=None):
        """A whole number from `low` to `high`, or a list of them."""
        return np.asarray(self.rng.integers(low, high, count, endpoint=True)).tolist()

    def declare(self, name, dtype, dims):
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, kind, dims))

    def feed(self, array, name=None, dims=None):
        """Add a graph input and the value to feed it."""
        name = name or f"x{len(self.inputs)}"
        self.declare(name, array.dtype, dims or array.shape)
        self.feeds[name] = array
        return name

    def x(self, *shape, **bounds):
        """Add a random float32 graph input."""
        return self.feed(self.random(*shape, **bounds))

    def const(self, array, name=None):
        name = name or f"c{len(self.initializers)}"
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.initializers.append(helper.make_tensor(name, kind, array.shape, array.tobytes(), raw=True))
        return name

    def op(self, op_type, *inputs, outputs=1, name=None, **attributes):
        """Add a node. Arrays among the inputs become initializers; "" skips an input."""
        inputs = [i if isinstance(i, str) else self.const(i) for i in inputs]
        name = name or f"{op_type.lower()}{len(self.nodes)}"
        names = [name] if outputs == 1 else [f"{name}_{k}" for k in range(outputs)]
        self.nodes.append(helper.make_node(op_type, inputs, names, name=name, **attributes))
        return name if outputs == 1 else names

    def done(self, *outputs):
        """Finish the model. Outputs declare their type and rank, but no sizes."""
        graph = helper.make_graph(self.nodes, "case", self.inputs, [], self.initializers)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)
        typed = shape_inference.infer_shapes(model, strict_mode=True, data_prop=True).graph
        known = {t.name: (t.data_type, len(t.dims)) for t in self.initializers}
        for info in (*typed.input, *typed.value_info):
            known[info.name] = (info.type.tensor_type.elem_type, len(info.type.tensor_type.shape.dim))
        for name in outputs:
            kind, rank = known[name]
            model.graph.output.append(helper.make_tensor_value_info(name, kind, [None] * rank))
        return model, self.feeds


def assert_close(actual, expected, rtol=1e-4, atol=1e-5):
    """Dtype and shape must match, integers exactly, and floats within the tolerance, with NaN equal to NaN."""
    actual = np.asarray(actual)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol)
    else:
        np.testing.assert_array_equal(actual, expected)


def agree(ops, model, *runs, strict=True, oracle=onnxruntime_session, **tolerance):
    """Run one session on each of the feeds in `runs`. On the GPU, shaders must do the work unless not `strict`."""
    strict = strict and ops.device_type == "gpu"
    ours, theirs = InferenceSession(model, ops=ops, strict=strict), oracle(model)
    for feeds in runs:
        before = ops.draws if strict else None
        for actual, expected in zip(ours.run(None, feeds), theirs.run(None, feeds), strict=True):
            assert_close(actual, expected, **tolerance)
        assert not strict or ops.draws > before
