"""ONNX's own node tests, and how to run one."""

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

from pixelops import backend

with np.errstate(all="ignore"):  # the cases compute their overflows as they load
    CASES = {case.name.removeprefix("test_"): case for case in load_model_tests(kind="node")}

# What the pixel back end of Unity Sentis overrides, less the names that ONNX does not have.
OVERRIDES = """
    Abs Acos Acosh Add Asin Asinh Atan Atanh AveragePool Ceil Celu Clip Concat ConstantOfShape Conv ConvTranspose
    Cos Cosh DepthToSpace Div Elu Erf Exp Expand Floor Gelu GlobalAveragePool GlobalMaxPool HardSigmoid HardSwish
    LeakyRelu Log LogSoftmax MatMul Max MaxPool Mean Min Mul Neg Pad Pow Reciprocal ReduceL1 ReduceL2 ReduceLogSum
    ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize Round
    Selu Sigmoid Sin Sinh Slice Softmax Softplus Softsign SpaceToDepth Split Sqrt Sub Sum Swish Tan Tanh
    ThresholdedRelu Transpose
"""


def on_plain_tensors(case):
    graph = case.model.graph
    return all(value.type.HasField("tensor_type") for value in (*graph.input, *graph.output))


def is_float32_override(case):
    graph = case.model.graph
    float32 = graph.output[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT
    return float32 and all(node.op_type in OVERRIDES.split() for node in graph.node)


def is_random(case):
    """Bernoulli's cases record one draw of a generator that the standard does not define."""
    return case.name.startswith("test_bernoulli")


def unpacked(values):
    return [onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value for value in values]


def assert_same(actual, expected, case):
    if expected is None:
        assert actual is None
    elif isinstance(expected, list):
        assert isinstance(actual, list)
        for item, expected_item in zip(actual, expected, strict=True):
            assert_same(item, expected_item, case)
    elif is_random(case):
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        assert np.isin(actual, (0, 1)).all()
    else:
        assert isinstance(actual, np.ndarray)
        Runner.assert_similar_outputs([np.asarray(expected)], [actual], case.rtol, case.atol)
        if actual.dtype.kind in "iub":  # ONNX's comparison lets large integers differ
            np.testing.assert_array_equal(actual, expected)


def check(case, ops, *, strict=False):
    """Run a case and compare its outputs, within the case's own tolerance."""
    model = backend.prepare(case.model, ops=ops, strict=strict)
    for inputs, outputs in case.data_sets:
        assert_same(list(model.run(unpacked(inputs))), unpacked(outputs), case)
