"""Compares an operator method with the same single node in onnxruntime, or in ONNX's reference."""

import re

import numpy as np
import onnxruntime
from onnx import helper
from onnx.reference import ReferenceEvaluator

from pixelops.ops.core.registry import OPERATORS

MICROSOFT = "com.microsoft"


def i64(values):
    return np.array(values, np.int64)


def f32(values):
    return np.array(values, np.float32)


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def codes(rng, dtype, *shape):
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def model_of(nodes, feeds, outputs, initializers=(), opset=22):
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    graph = helper.make_graph(nodes, "test", inputs, map(helper.make_empty_tensor_value_info, outputs), initializers)
    imports = [helper.make_opsetid("", opset), helper.make_opsetid(MICROSOFT, 1)]
    return helper.make_model(graph, opset_imports=imports, ir_version=10)


def onnxruntime_session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.x64quantprecision", "1")  # or 8-bit sums saturate on some processors
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def agree(ops, op_type, *inputs, domain="", reference=False, version=22, tolerance=1e-5, **attributes):
    """Integers and strings must be equal, and floats within `tolerance`. Returns our outputs."""
    keywords = {re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower(): value for name, value in attributes.items()}
    result = getattr(ops, OPERATORS[domain, op_type].method)(*inputs, **keywords)
    actual = [tensor.numpy() for tensor in (result if isinstance(result, tuple) else [result])]

    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    feeds = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
    outputs = [f"y{i}" for i in range(len(actual))]
    attributes.pop("outputs", None)
    node = helper.make_node(op_type, names, outputs, domain=domain, **attributes)
    model = model_of([node], feeds, outputs, opset=29 if reference else version)
    oracle = ReferenceEvaluator(model) if reference else onnxruntime_session(model)
    for ours, theirs in zip(actual, oracle.run(None, feeds), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        if ours.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(ours, theirs)
    return actual
