"""The stand-in beside the real onnxruntime."""

import importlib

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as real_errors

from pixelops.runtime.stand_in import modules
from pixelops.support.errors import InputError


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


@pytest.mark.parametrize("element_type", [np.float32, onnx.TensorProto.FLOAT])
def test_memory_is_bound_by_its_address_and_read_at_each_run(double, ops, element_type):
    session, x, y = modules.InferenceSession(double, ops=ops), np.zeros(2, "f4"), np.zeros(3, "f4")
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, element_type, x.shape, x.ctypes.data)
    binding.bind_output("y", "cpu", 0, element_type, [2], y.ctypes.data)
    for value in 1, 5:
        x[:] = value
        session.run_with_iobinding(binding)
        assert y.tolist() == [2 * value, 2 * value, 0]
    binding.bind_output("y", "cpu", 0, element_type, [1], y.ctypes.data)
    with pytest.raises(InputError, match="Expected float32"):
        session.run_with_iobinding(binding)


@pytest.mark.parametrize("where", [("cuda", 0, "f4", [2], 8), ("cpu", 0, "f4", [2], 0), ("cpu", 0, object, [2], 8)])
def test_an_address_that_cannot_be_read_is_refused(where):
    with pytest.raises(InputError):
        modules.compat.IOBinding().bind_input("x", *where)
