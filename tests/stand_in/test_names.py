"""The stand-in beside the real onnxruntime."""

import importlib

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as real_errors

from pixelops.runtime.stand_in import modules


def test_every_name_is_one_of_onnxruntimes():
    assert [name for name in modules.PUBLIC if not hasattr(onnxruntime, name)] == []
    assert [name for name in modules.ERRORS if not hasattr(real_errors, name)] == []
    assert all(importlib.import_module(f"onnxruntime.{path}") for path in modules.SUBMODULES if "capi" in path)


@pytest.mark.parametrize("fault", ["missing file", "not a model", "unknown operator", "rank", "type", "output name"])
def test_a_client_catches_a_fault_under_the_name_that_onnxruntime_gives_it(fault, double, tmp_path, ops):
    path = tmp_path / "model.onnx"
    if fault == "unknown operator":
        double.graph.node[0].op_type = "Unheard"
    if fault != "missing file":
        path.write_bytes(b"<html>" if fault == "not a model" else double.SerializeToString())
    feeds = {"x": np.ones((2, 1) if fault == "rank" else 2, "f8" if fault == "type" else "f4")}
    outputs = ["z"] if fault == "output name" else None
    with pytest.raises(Exception, match="ONNXRuntimeError") as real:
        onnxruntime.InferenceSession(path).run(outputs, feeds)
    with pytest.raises(modules.ERRORS[real.typename]) as own:
        modules.InferenceSession(path, ops=ops).run(outputs, feeds)
    assert sum(isinstance(own.value, kind) for kind in set(modules.ERRORS.values())) == 1


def test_private_attributes_are_as_in_onnxruntime(double, tmp_path, cpu):
    onnx.save(double, tmp_path / "model.onnx")
    for source in tmp_path / "model.onnx", double.SerializeToString():
        real, own = onnxruntime.InferenceSession(source), modules.InferenceSession(source, ops=cpu)
        assert (own._model_path, own._model_bytes) == (real._model_path, real._model_bytes)


@pytest.mark.parametrize(("name", "dtype"), [("float", "f4"), ("float16", "f2"), ("int64", "i8"), ("bool", "?")])
def test_type_names(name, dtype):
    assert modules.TypeHelper.ort_type_to_numpy_type(f"tensor({name})") == np.dtype(dtype)
