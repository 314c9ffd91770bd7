"""Small models written as text, and onnxruntime as the oracle."""

import numpy as np
import onnx
import onnxruntime

from pixelops import InferenceSession


def parse(text, opset=21, **domains):
    imports = "".join(f', "{domain}": {version}' for domain, version in domains.items())
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}{imports}]>\n{text}')


def one_node(op_type, opset, inputs, outputs=1, **attributes):
    """A model of one node, and its feeds. Arrays are fed; anything else is a constant, and None is absent."""
    names = ["" if value is None else f"x{index}" for index, value in enumerate(inputs)]
    given = {name: value for name, value in zip(names, inputs, strict=True) if name}
    feeds = {name: value for name, value in given.items() if isinstance(value, np.ndarray)}
    stored = [onnx.numpy_helper.from_array(typed(value), name) for name, value in given.items() if name not in feeds]
    declared = [
        onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in feeds.items()
    ]
    node = onnx.helper.make_node(op_type, names, [f"y{index}" for index in range(outputs)], "node", **attributes)
    results = [onnx.ValueInfoProto(name=name) for name in node.output]
    graph = onnx.helper.make_graph([node], "graph", declared, results, stored)
    return onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", opset)], ir_version=10), feeds


def typed(value):
    array = np.array(value)
    return array.astype(np.float32) if array.dtype == np.float64 else array


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(-1, 1, shape).astype(np.float32)


def oracle(model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(
        model.SerializeToString() if isinstance(model, onnx.ModelProto) else model, options
    )


def declarations(session):
    lists = session.get_inputs(), session.get_outputs(), session.get_overridable_initializers()
    return [[(arg.name, arg.shape, arg.type) for arg in args] for args in lists]


def assert_close(actual, expected, tolerance=1e-5):
    """Floats agree to `tolerance` of the largest expected value, and all else exactly."""
    if isinstance(expected, list):
        assert isinstance(actual, list)
        for item, expected_item in zip(actual, expected, strict=True):
            assert_close(item, expected_item, tolerance)
    elif expected is None:
        assert actual is None
    elif expected.dtype.kind == "f":
        largest = float(np.abs(expected).max(initial=0))
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * largest, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def assert_like_onnxruntime(ops, model, *runs, tolerance=1e-5, strict=False):
    """Every run goes through one session, so whatever it keeps from one must not spoil the next."""
    session, expected = InferenceSession(model, ops=ops, strict=strict), oracle(model)
    for feeds in runs:
        assert_close(session.run(None, feeds), expected.run(None, feeds), tolerance)
