"""pixelops.backend. ONNX's node tests, in tests/conformance, run through it too."""

import numpy as np
import pytest
from onnx import helper
from onnx.backend.base import Backend

from pixelops import InputError, backend
from tests.model.support import assert_close, one_node, random

X = random(2, 3)


def test_inputs_and_outputs_by_position_or_name(ops):
    model, feeds = one_node("Neg", 21, [X])
    for inputs in (X, [X], feeds):
        outputs = backend.prepare(model, ops=ops).run(inputs)
        assert_close([*outputs, outputs["y0"]], [-X, -X])
    with pytest.raises(InputError, match="Got 2 inputs"):
        backend.run_model(model, [X, X], ops=ops)


def test_run_node(ops):
    (y,) = backend.run_node(helper.make_node("Clip", ["x", "", "max"], ["y"]), [X, np.float32(0)], ops=ops)
    (z,) = backend.run_node(helper.make_node("Clip", ["x"], ["y"], max=0.0), [X], opset_version=9, ops=ops)
    assert_close([y, z], [np.minimum(X, 0)] * 2)


def test_what_it_supports():
    assert issubclass(backend.Backend, Backend)
    assert backend.supports_device("CPU")
    assert not backend.supports_device("CUDA")
    assert backend.is_compatible(one_node("Neg", 21, [X])[0])
    assert not backend.is_compatible(one_node("Frobnicate", 21, [X])[0])
