"""Small drivers, and kernels that a driver gets wrong."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from pixelops import InferenceSession
from pixelops.gpu.kernels import conv_writer
from pixelops.gpu.kernels.conv import ConvKernel
from pixelops.gpu.texels.layout import Block
from pixelops.runtime.profiling import steps_of
from pixelops.support.errors import DeviceError, FallbackError
from pixelops.support.tensor import constant
from tests.devices import forcing, poisoned_ops

LITERAL, PLAIN = ConvKernel("literal", Block(4, 1, 1)), ConvKernel("texture", Block(1, 1, 1))
X = np.random.default_rng(0).random((1, 4, 300, 300), np.float32)
W = constant(np.random.default_rng(1).random((16, 4, 3, 3), np.float32))


def test_a_tensor_too_large_for_a_texture_is_worked_on_by_the_cpu():
    tiny = poisoned_ops(texture_side=68)
    small = tiny.neg(X[..., :20, :20])
    large = tiny.tile(small, [1, 1, 15, 15])
    again = tiny.abs(tiny.slice(tiny.add(large, X), [0, 0], [9, 9], [2, 3]))
    assert [x.device_type for x in (small, large, tiny.tensor(X), again)] == ["gpu", "cpu", "cpu", "gpu"]
    np.testing.assert_array_equal(large.numpy(), np.tile(-X[..., :20, :20], (15, 15)))
    assert not again.numpy().any()


def ramp(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


@pytest.mark.parametrize(
    "work",
    [
        lambda ops: ops.conv(ramp(1, 32, 6, 6), constant(ramp(52, 32, 3, 3))),
        lambda ops: ops.conv(ramp(1, 1, 80, 80), constant(ramp(4, 1, 3, 3)), strides=[4, 4]),
        lambda ops: ops.conv(ramp(1, 8, 10, 10, 10), constant(ramp(8, 8, 5, 5, 5)), pads=[2] * 6),
        lambda ops: ops.max_pool(ramp(1, 4, 40, 40), kernel_shape=[21, 21], pads=[10] * 4),
    ],
    ids=["arranged weights", "a repacked input", "partial sums", "partial maxima"],
)
def test_so_is_an_operator_whose_steps_are_too_large(cpu, work):
    np.testing.assert_allclose(work(poisoned_ops(texture_side=68)).numpy(), work(cpu).numpy(), rtol=1e-5)


def test_a_session_does_the_same_unless_it_is_strict():
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * 4) for name in "xy")
    model = helper.make_model(helper.make_graph([helper.make_node("Neg", ["x"], ["y"])], "g", [x], [y]))
    tiny = poisoned_ops(texture_side=68)
    np.testing.assert_array_equal(InferenceSession(model, ops=tiny).run(None, {"x": X})[0], -X)
    with pytest.raises(FallbackError):
        InferenceSession(model, ops=tiny, strict=True).run(None, {"x": X})


@pytest.mark.parametrize("literal", ["0.0", "not GLSL"], ids=["wrong", "does not compile"])
def test_a_broken_kernel_gives_way_to_the_next(cpu, gpu, monkeypatch, literal):
    monkeypatch.setattr(conv_writer, "_literal", lambda value: literal)
    ops = forcing(gpu, LITERAL, PLAIN)
    with steps_of(ops) as drawn:
        np.testing.assert_allclose(ops.conv(X, W).numpy(), cpu.conv(X, W).numpy(), rtol=1e-5)
    assert ops.engine.resources.library.kernels == [PLAIN]
    assert any(str(PLAIN) in step.label for step in drawn)
    with pytest.raises(DeviceError):
        forcing(gpu, LITERAL).conv(X, W).numpy()


def test_reshapes_between_transposes_do_not_pile_up_in_one_shader(gpu):
    x = want = np.arange(15, dtype=np.float32).reshape(3, 5)
    for _ in range(40):
        x, want = gpu.reshape(gpu.transpose(x), [3, 5]), want.T.reshape(3, 5)
    np.testing.assert_array_equal(x.numpy(), want)
