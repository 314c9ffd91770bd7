"""Operators whose defaults, arguments or meaning changed between opsets."""

import numpy as np
import pytest
from onnx import defs

from pixelops import InferenceSession, ModelError
from pixelops.model.binding import signature_of, snake_case
from pixelops.model.wrapper import NEWEST_OPSET, find_schema
from pixelops.ops.core.registry import OPERATORS
from tests.model.support import assert_close, assert_like_onnxruntime, one_node, random

X = random(2, 4, 5, 6)
STATISTICS = [random(4, seed=seed) + 2 for seed in range(4)]
ROIS = [X, np.float32([[0.5, 1, 4, 3.5]]), np.int64([1])]

CASES = [
    ("Softmax", 9, [X], {}),
    ("Softmax", 11, [X], {"axis": -2}),
    ("Softmax", 11, [random(2, 5, 1, 1)], {}),
    ("Softmax", 13, [X], {}),
    ("LogSoftmax", 12, [X], {"axis": 0}),
    ("Hardmax", 11, [X], {"axis": 2}),
    ("Clip", 7, [X], {"min": -0.25}),
    ("Clip", 10, [X], {"max": 0.5}),
    ("Clip", 10, [X.astype(np.float16)], {"min": 0.0}),
    ("Clip", 11, [X, None, 0.5], {}),
    ("Pad", 7, [X], {"pads": [0, 1, 2, 0, 0, 0, -1, 3], "value": 1.5}),
    ("Pad", 10, [X], {"pads": [0, 0, 2, 1, 0, 0, 1, 3], "mode": "reflect"}),
    ("Pad", 10, [X.astype(np.float64)], {"pads": [0, 0, 2, 1, 0, 0, 1, 3]}),
    ("Slice", 9, [X], {"starts": [1, -3], "ends": [2**62, -1], "axes": [1, 3]}),
    ("Slice", 9, [X], {"starts": [1], "ends": [2]}),
    ("Squeeze", 11, [random(1, 3, 1)], {"axes": [-1]}),
    ("Squeeze", 9, [random(1, 3, 1)], {}),
    ("Unsqueeze", 11, [X], {"axes": [0, -1]}),
    ("Split", 9, [X], {"axis": 3, "outputs": 3}),
    ("Split", 11, [X], {"axis": -2, "split": [1, 4], "outputs": 2}),
    ("Split", 13, [X], {"axis": 1, "outputs": 2}),
    ("TopK", 9, [X], {"k": 2, "outputs": 2}),
    ("ReduceSum", 11, [X], {"axes": [1, -1], "keepdims": 0}),
    ("ReduceMean", 13, [X], {"axes": [2]}),
    ("ReduceMax", 17, [X], {}),
    ("Upsample", 7, [X], {"scales": [1.0, 1.0, 2.0, 1.5]}),
    ("Upsample", 9, [X, [1.0, 1.0, 2.0, 3.0]], {"mode": "linear"}),
    ("Resize", 10, [X, [1.0, 1.0, 2.0, 1.7]], {}),
    ("Resize", 10, [X, [1.0, 1.0, 0.6, 1.7]], {}),
    ("Resize", 10, [X, [1.0, 1.0, 0.6, 2.5]], {"mode": "linear"}),
    ("Resize", 11, [X, [], [], [2, 4, 8, 3]], {"mode": "linear"}),
    ("Resize", 11, [X, [], [1.0, 1.0, 0.6, 2.0]], {"coordinate_transformation_mode": "tf_half_pixel_for_nn"}),
    ("GridSample", 16, [X, random(2, 3, 3, 2)], {}),
    ("GridSample", 16, [X, random(2, 3, 3, 2)], {"mode": "bicubic"}),
    ("RoiAlign", 10, ROIS, {"output_height": 2, "output_width": 3}),
    ("RoiAlign", 16, ROIS, {"output_height": 2, "output_width": 3}),
    ("DFT", 17, [random(2, 4, 5, 1)], {}),
    ("DFT", 17, [random(2, 4, 5, 1)], {"axis": 2}),
    ("DFT", 20, [random(2, 4, 5, 1)], {}),
    ("HammingWindow", 17, [9], {}),
    ("Dropout", 7, [X], {"ratio": 0.3}),
    ("Dropout", 12, [X, 0.3], {"outputs": 2}),
    ("BatchNormalization", 9, [X, *STATISTICS], {"momentum": 0.5}),
    ("BatchNormalization", 7, [X, *(random(4, 5, 6, seed=seed) + 2 for seed in range(4))], {"spatial": 0}),
    ("Scatter", 9, [random(3, 2), [[2, 0]], random(1, 2)], {}),
    ("LayerNormalization", 14, [X, random(6), random(6, seed=1)], {}),
    ("MeanVarianceNormalization", 9, [X], {}),
]


@pytest.mark.parametrize(("op_type", "opset", "inputs", "attributes"), CASES, ids=[f"{c[0]}-{c[1]}" for c in CASES])
def test_like_onnxruntime(ops, op_type, opset, inputs, attributes):
    assert_like_onnxruntime(ops, *one_node(op_type, opset, inputs, **attributes))


def group_normalized(scale, bias):
    groups = X.reshape(2, 2, -1).astype(np.float64)
    normal = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    return (normal * scale[:, None] + bias[:, None]).reshape(X.shape).astype(np.float32)


V, M = random(4), random(4, 4)

# onnxruntime no longer runs these.
FORMULAS = [
    ("Add", 6, [X, V], {"broadcast": 1, "axis": 1}, X + V[:, None, None]),
    ("Sub", 6, [X, random(5, 6)], {"broadcast": 1}, X - random(5, 6)),
    ("Mul", 6, [M, V], {"broadcast": 1, "axis": 0}, M * V[:, None]),
    ("Greater", 6, [M, V], {"broadcast": 1, "axis": -2}, V[:, None] < M),
    ("PRelu", 6, [random(2, 4, 4), V], {}, np.where(random(2, 4, 4) < 0, V[:, None], 1) * random(2, 4, 4)),
    ("Gemm", 6, [M, M, V], {"broadcast": 1, "transB": 1}, M @ M.T + V),
    ("Upsample", 6, [X], {"height_scale": 2.0, "width_scale": 3.0}, X.repeat(2, 2).repeat(3, 3)),
    ("Dropout", 6, [X], {"is_test": 1}, X),
    ("Relu", 1, [X], {"consumed_inputs": [0]}, np.maximum(X, 0)),
    ("GroupNormalization", 18, [X, V[:2], V[2:]], {"num_groups": 2}, group_normalized(V[:2], V[2:])),
]


@pytest.mark.parametrize(("op_type", "opset", "inputs", "attributes", "y"), FORMULAS, ids=[c[0] for c in FORMULAS])
def test_like_the_formula(ops, op_type, opset, inputs, attributes, y):
    model, feeds = one_node(op_type, opset, inputs, **attributes)
    assert_close(InferenceSession(model, ops=ops).run(None, feeds), [y])


@pytest.mark.parametrize(("opset", "dtype"), [(7, np.float32), (10, bool)])
def test_old_dropout_keeps_everything(ops, opset, dtype):
    model, feeds = one_node("Dropout", opset, [X], outputs=2)
    assert_close(InferenceSession(model, ops=ops).run(None, feeds), [X, np.ones(X.shape, dtype)])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (one_node("Tile", 1, [X, 2.0, 1.0])[0], "its form in opset 1"),
        (one_node("Relu", defs.onnx_opset_version() + 1, [X])[0], "Upgrade onnx"),
        (one_node("BatchNormalization", 9, [X, *STATISTICS], outputs=5)[0], "for training"),
        (one_node("RNN", 14, [X, X, X], activations=["Swirl"])[0], "Swirl"),
    ],
    ids=["too old", "too new", "training", "activation"],
)
def test_refused(cpu, model, message):
    with pytest.raises(ModelError, match=message):
        InferenceSession(model, ops=cpu)


def test_every_standard_operator_has_a_method_that_takes_all_its_attributes():
    missing = []
    for op_type in {schema.name for schema in defs.get_all_schemas() if not schema.domain}:
        if schema := find_schema("", op_type, NEWEST_OPSET):
            taken = {*signature_of(OPERATORS["", op_type]).attributes}
            missing += [(op_type, name) for name in schema.attributes if snake_case(name) not in taken]
    assert missing == [("Optional", "type")]
