"""What real drivers get wrong, acted out on this one."""

import dataclasses
import json
import sys

import numpy as np
import pytest

from pixelops import DeviceError, GPUPixelOps
from pixelops.cli.main import main
from pixelops.gl import egl, limits, memory, raw
from pixelops.gl.context import Context
from pixelops.gl.families import FAMILIES
from pixelops.gl.objects import TIMEOUT_EXPIRED, Fence
from pixelops.gl.texture import Texture
from pixelops.runtime import device
from tests.floor.support import X
from tests.gpu.test_library import LIMITS

MB, SHARED = 2**20, 8000 * 2**20


class Reporting:
    def __init__(self, answers):
        self.integer = lambda name: answers.get(name, 0)


@pytest.mark.parametrize(
    ("family", "software", "own", "reachable", "expected"),
    [
        ("llvmpipe", True, 2**20, 2**20, SHARED),
        ("unknown", False, 1, 32767, SHARED),
        ("unknown", False, -83994452, -59313268, SHARED),
        ("unknown", False, 2**31 - 1, 5, SHARED),
        ("radeon", False, 256 * 1024, 3328 * 1024, 2496 * MB),  # integrated
        ("radeon", False, 8192 * 1024, 24000 * 1024, 6144 * MB),
        ("nvidia", False, 2048 * 1024, 9000 * 1024, 1536 * MB),
        ("adreno", False, 16000 * 1024, 16000 * 1024, SHARED),  # it reports all of main memory
    ],
)
def test_reported_memory_is_believed_within_reason(monkeypatch, family, software, own, reachable, expected):
    monkeypatch.setattr(memory, "_shared_limit", lambda: SHARED)
    gl = Reporting({memory.DEDICATED_KILOBYTES: own, memory.REACHABLE_KILOBYTES: reachable})
    given = dataclasses.replace(LIMITS, family=FAMILIES[family], software=software)
    assert memory.default_limit(gl, {"GL_NVX_gpu_memory_info"}, given) == expected


@pytest.mark.parametrize("garbage", [0, -7, 2**31 - 5])
def test_absurd_limits_give_way_to_the_guaranteed_ones(monkeypatch, garbage):
    asked = {value for name, value in vars(limits).items() if name.startswith(("MAX_", "UNIFORM_"))}
    asked -= {limits.MAX_UNIFORM_BLOCK_SIZE, limits.MAX_TEXTURE_BUFFER_SIZE} if garbage > 0 else set()
    real = raw.Raw.integer
    monkeypatch.setattr(raw.Raw, "integer", lambda gl, name: garbage if name in asked else real(gl, name))
    with GPUPixelOps() as ops:
        found = ops.engine.context.limits
        assert (found.texture_side, found.draw_buffers, found.samplers, found.block_alignment) == (1024, 4, 16, 256)
        np.testing.assert_array_equal(ops.neg(X).numpy(), -X)


def losing_uploads(monkeypatch, cured_by_waiting):
    """As on Zink, an upload is lost unless the GPU has finished clearing the texture."""
    made, write = Texture.__init__, Texture.write_area

    def init(texture, context, spec):
        made(texture, context, spec)
        texture.clearing = True

    def write_area(texture, values, area):
        waited = cured_by_waiting and texture.context.waits_to_upload
        write(texture, values if waited or not texture.clearing else np.zeros_like(values), area)
        texture.clearing = False

    monkeypatch.setattr(Texture, "__init__", init)
    monkeypatch.setattr(Texture, "write_area", write_area)


def test_a_driver_that_loses_uploads_is_made_to_wait(monkeypatch):
    losing_uploads(monkeypatch, cured_by_waiting=True)
    with GPUPixelOps() as ops:
        np.testing.assert_array_equal(ops.add(X, 2 * X).numpy(), 3 * X)
        assert ops.draws


def test_a_driver_that_loses_them_anyway_is_not_used(monkeypatch, caplog, capsys):
    losing_uploads(monkeypatch, cured_by_waiting=False)
    with pytest.raises(DeviceError, match="does not give back"):
        GPUPixelOps()
    monkeypatch.delenv("PIXELOPS_DEVICE", raising=False)
    monkeypatch.setattr(device, "_shared", {})
    monkeypatch.setattr(device, "_on_the_cpu", set())
    assert device.choose_ops().device_type == "cpu" and "does not give back" in caplog.text
    assert main(["doctor", "--json"]) == 1
    assert "does not give back" in json.loads(capsys.readouterr().out)["gpus"][0]["tests"]["transfers"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs EGL")
def test_an_egl_that_finds_only_extensions_will_do(monkeypatch):
    def function(library, name, *types, real=egl.function):
        find = real(library, name, *types)
        return lambda wanted: find(wanted) if wanted.endswith((b"EXT", b"ARB", b"KHR")) else None

    monkeypatch.setattr(egl, "function", function)
    with GPUPixelOps() as ops:
        np.testing.assert_array_equal(ops.neg(X).numpy(), -X)


@pytest.mark.parametrize("platform", ["win32", "darwin"])
def test_opengl_es_without_egl_is_refused_with_the_reason(monkeypatch, platform):
    monkeypatch.setattr("pixelops.gl.context.current", lambda: None)
    monkeypatch.setattr("pixelops.gl.context.sys", type("sys", (), {"platform": platform}))
    with pytest.raises(DeviceError, match="Unset PIXELOPS_GL"):
        Context(es=True)


def test_compile_only_works_on_a_device_that_draws_nothing(monkeypatch, capsys):
    monkeypatch.setattr(Texture, "_read_to", lambda *_: None)
    assert main(["bench", "upscale2x", "--compile-only", "--json", "--device", "cpu"]) != 0
    capsys.readouterr()
    monkeypatch.setenv("PIXELOPS_FAMILY", "videocore")
    assert main(["bench", "upscale2x", "--compile-only", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert all(program.keys() == {"label", "compile_s", "messages"} for program in found["programs"])
    assert sum("by rows]" in program["label"] for program in found["programs"]) >= 3
    assert found["compile_s"] == pytest.approx(sum(program["compile_s"] for program in found["programs"]))


def test_a_fence_that_never_passes_is_no_hang(monkeypatch):
    finished = []
    with GPUPixelOps() as ops, ops.engine.context as context:
        monkeypatch.setattr(context.raw, "wait_for_fence", lambda *_: TIMEOUT_EXPIRED)
        monkeypatch.setattr(context.gl, "finish", lambda: finished.append(True))
        assert Fence(context).passed(wait=True) and finished


def test_without_fences_waiting_finishes_the_work():
    with GPUPixelOps() as ops, ops.engine.context as context:
        context.has_fences = False
        assert Fence(context).passed(wait=True)
