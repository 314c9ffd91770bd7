"""Models as onnxruntime's quantisers write them."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

import pixelops
from tests.host.oracle import i64, model_of, normal, onnxruntime_session


class Samples(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.feeds = iter([feeds])

    def get_next(self):
        return next(self.feeds, None)


def saved(path, steps, feeds, weights):
    """A model from rows of (output, operator, inputs, attributes), whose output is `y`."""
    nodes = [helper.make_node(op, inputs.split(), [name], name, **options) for name, op, inputs, options in steps]
    initializers = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    onnx.save(onnx.shape_inference.infer_shapes(model_of(nodes, feeds, ["y"], initializers, opset=19)), path)
    return path


def picture_model(path, rng):
    steps = [
        ("conv", "Conv", "x w b", {"pads": [1] * 4}),
        ("leaky", "LeakyRelu", "conv", {"alpha": 0.1}),
        ("gate", "Sigmoid", "conv", {}),
        ("gated", "Mul", "leaky gate", {}),
        ("sum", "Add", "gated conv", {}),
        ("joined", "Concat", "sum gate", {"axis": 1}),
        ("pooled", "AveragePool", "joined", {"kernel_shape": [3, 3], "strides": [2, 2]}),
        ("largest", "MaxPool", "pooled", {"kernel_shape": [2, 2]}),
        ("mean", "GlobalAveragePool", "largest", {}),
        ("flat", "Flatten", "mean", {}),
        ("dense", "Gemm", "flat m c", {"transB": 1}),
        ("scores", "MatMul", "dense n", {}),
        ("y", "Softmax", "scores", {}),
    ]
    shapes = {"w": (4, 3, 3, 3), "b": (4,), "m": (6, 8), "c": (6,), "n": (6, 5)}
    feeds = {"x": normal(rng, 8, 3, 9, 9)}
    return saved(path, steps, feeds, {name: normal(rng, *shape) / 2 for name, shape in shapes.items()}), feeds


def text_model(path, rng):
    steps = [
        ("words", "Gather", "table x", {}),
        ("states", "LSTM", "words w r", {"hidden_size": 32}),
        ("flat", "Squeeze", "states axes", {}),
        ("y", "MatMul", "flat m", {}),
    ]
    shapes = {"table": (20, 32), "w": (1, 128, 32), "r": (1, 128, 32), "m": (32, 7)}
    weights = {name: normal(rng, *shape) / 4 for name, shape in shapes.items()}
    feeds = {"x": rng.integers(0, 20, (5, 2))}
    return saved(path, steps, feeds, weights | {"axes": i64([1])}), feeds


def assert_runs_alike(model, feeds, ops, op_types, atol=1e-5):
    assert set(op_types.split()) <= {node.op_type for node in model.graph.node}
    [expected] = onnxruntime_session(model).run(None, feeds)
    assert len(np.unique(expected)) > 5
    np.testing.assert_allclose(pixelops.InferenceSession(model, ops=ops).run(None, feeds)[0], expected, atol=atol)


@pytest.mark.parametrize("activation_type", [QuantType.QUInt8, QuantType.QInt8], ids=str)
@pytest.mark.parametrize("per_channel", [False, True])
def test_static_operator_form(ops, rng, tmp_path, activation_type, per_channel):
    path, feeds = picture_model(tmp_path / "model.onnx", rng)
    options = dict(activation_type=activation_type, per_channel=per_channel)
    quantization.quantize_static(path, path, Samples(feeds), QuantFormat.QOperator, **options)
    op_types = "QLinearConv QLinearLeakyRelu QLinearSigmoid QLinearMul QLinearAdd QLinearConcat QLinearAveragePool"
    assert_runs_alike(onnx.load(path), feeds, ops, op_types + " QLinearGlobalAveragePool QGemm QLinearSoftmax")


def test_static_16_bit_form_in_the_microsoft_domain(ops, rng, tmp_path):
    path, feeds = picture_model(tmp_path / "model.onnx", rng)
    options = dict(activation_type=QuantType.QUInt16, extra_options={"UseQDQContribOps": True})
    quantization.quantize_static(path, path, Samples(feeds), QuantFormat.QDQ, **options)
    model = onnx.load(path)
    assert "com.microsoft" in {node.domain for node in model.graph.node}
    assert_runs_alike(model, feeds, ops, "QuantizeLinear DequantizeLinear", atol=3e-4)  # floats decide the ties


@pytest.mark.parametrize(
    ("build", "op_types"), [(picture_model, "ConvInteger MatMulInteger"), (text_model, "DynamicQuantizeLSTM")]
)
def test_dynamic(ops, rng, tmp_path, build, op_types):
    path, feeds = build(tmp_path / "model.onnx", rng)
    quantization.quantize_dynamic(path, path, weight_type=QuantType.QUInt8)
    assert_runs_alike(onnx.load(path), feeds, ops, op_types + " DynamicQuantizeLinear")


@pytest.mark.parametrize("is_symmetric", [False, True])
def test_four_bit_weights(ops, rng, tmp_path, is_symmetric):
    path, feeds = text_model(tmp_path / "model.onnx", rng)
    options = dict(block_size=16, is_symmetric=is_symmetric, op_types_to_quantize=("MatMul", "Gather"))
    quantizer = MatMulNBitsQuantizer(onnx.load(path), **options)
    quantizer.process()
    assert_runs_alike(quantizer.model.model, feeds, ops, "MatMulNBits GatherBlockQuantized")
