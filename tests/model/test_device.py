"""The choice of device, on drivers that are made up."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from pixelops import DeviceError, InferenceSession, InputError
from pixelops.runtime import device
from tests.model.support import one_node, random

MODEL = one_node("Neg", 21, [random(2)])[0]


@pytest.fixture
def driver(monkeypatch):
    class Driver:
        device_type, renderer = "gpu", "Acme"
        software = missing = False
        float_bits = 32

        def __init__(self, precision):
            if self.missing:
                raise DeviceError("No OpenGL.")
            self.pool = SimpleNamespace(context=nullcontext())
            self.pool.context.limits = SimpleNamespace(float_bits=self.float_bits)

    monkeypatch.setattr("pixelops.gpu.ops.GPUPixelOps", Driver)
    monkeypatch.setattr(device, "_shared", {})
    monkeypatch.setattr(device, "_on_the_cpu", set())
    monkeypatch.delenv("PIXELOPS_DEVICE", raising=False)
    return Driver


def test_hardware_is_shared(driver, caplog):
    first = InferenceSession(MODEL).ops
    assert isinstance(first, driver)
    assert InferenceSession(MODEL).ops is first
    assert device.choose_ops(precision="fp16") is not first
    assert not caplog.messages


@pytest.mark.parametrize(("fault", "remedy"), [("software", "PIXELOPS_DEVICE=gpu"), ("missing", "No OpenGL")])
def test_the_cpu_stands_in_and_says_so_once(driver, caplog, fault, remedy):
    setattr(driver, fault, True)
    assert [device.choose_ops().device_type for _ in range(2)] == ["cpu", "cpu"]
    assert [remedy in message for message in caplog.messages] == [True]


def test_with_only_half_float_targets_fp32_runs_on_the_cpu(driver, caplog):
    driver.float_bits = 16
    assert [device.choose_ops(precision=asked).device_type for asked in ("fp32", "fp16")] == ["cpu", "gpu"]
    assert ["Ask for fp16" in message for message in caplog.messages] == [True]


def test_asking_for_shaders_always_means_shaders(driver, monkeypatch):
    driver.software = True
    monkeypatch.setenv("PIXELOPS_DEVICE", "cpu")
    assert device.choose_ops().device_type == "cpu"
    assert device.choose_ops("gpu").device_type == InferenceSession(MODEL, strict=True).ops.device_type == "gpu"
    monkeypatch.setenv("PIXELOPS_DEVICE", "gpu")
    assert device.choose_ops().device_type == "gpu"
    driver.missing = True
    with pytest.raises(DeviceError):
        device.choose_ops(precision="fp16")


def test_wrong_choices(monkeypatch, cpu):
    monkeypatch.setenv("PIXELOPS_DEVICE", "cuda")
    with pytest.raises(InputError, match="PIXELOPS_DEVICE"):
        device.choose_ops()
    with pytest.raises(InputError, match="precision"):
        device.choose_ops("cpu", "fp8")
    with pytest.raises(InputError, match="ops="):
        InferenceSession(MODEL, cpu)


def test_a_real_context_is_made_again_after_a_close(monkeypatch):
    monkeypatch.setattr(device, "_shared", {})
    device.choose_ops("gpu").close()
    with device.choose_ops("gpu") as ops:
        assert ops.neg(ops.tensor([2.0])).numpy() == -2
        assert ops.draws
