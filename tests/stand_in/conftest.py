import onnx.parser
import pytest


@pytest.fixture
def double():
    header = '<ir_version: 8, opset_import: ["": 17]>'
    return onnx.parser.parse_model(header + "double_it (float[2] x) => (float[2] y) { y = Add(x, x) }")
