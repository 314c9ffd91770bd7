"""`pixelops doctor`, and the choice of a GPU."""

import json

import pytest

from pixelops import DeviceError, GPUPixelOps, InputError
from pixelops.cli.main import main
from pixelops.gl import context
from pixelops.gl.egl import EglContext
from pixelops.gpu.engine import Engine
from tests.floor.drivers import DESKTOP_HEADER, ES_HEADER, complaints


def doctor(capsys):
    status = main(["doctor", "--json"])
    return status, json.loads(capsys.readouterr().out)


def test_it_describes_and_tests_the_driver(gpu, capsys):
    status, found = doctor(capsys)
    first = found["gpus"][0]
    assert (status, first["renderer"], first["software"]) == (0, gpu.renderer, gpu.software)
    assert first["limits"]["texture_side"] >= 1024 and set(first["tests"].values()) == {"passed"}
    assert main(["doctor"]) == 0
    assert f"GPU 0: {gpu.renderer} (chosen)" in capsys.readouterr().out


def test_it_finds_wrong_results(capsys, monkeypatch):
    monkeypatch.setattr(Engine, "read", lambda *arguments, read=Engine.read: read(*arguments) + 1)
    status, found = doctor(capsys)
    assert status == 1 and [*found["gpus"][0]["tests"].values()].count("passed") == 1  # the transfers
    assert "PIXELOPS_DEVICE=cpu" in found["advice"][0]


def test_it_says_what_to_install(capsys, monkeypatch):
    monkeypatch.setattr(context, "EglContext", None)
    monkeypatch.setattr(context.glcontext, "default_backend", None)
    assert main(["doctor"]) == 1
    assert context.REMEDY in capsys.readouterr().out


def test_gpus_are_chosen_by_number(capsys, monkeypatch):
    """With the first device listed twice."""
    made, create = [], EglContext._create
    monkeypatch.setattr(EglContext, "_devices", lambda self, real=EglContext._devices: real(self)[-1:] * 2)
    monkeypatch.setattr(EglContext, "_create", lambda *arguments: made.append(1) or create(*arguments))
    monkeypatch.setenv("PIXELOPS_GPU", "1")
    GPUPixelOps().close()
    assert len(made) == 2
    status, found = doctor(capsys)
    assert (status, len(found["gpus"]), found["chosen"]) == (0, 2, 1)
    with pytest.raises(DeviceError, match="no GPU number 2"):
        GPUPixelOps(gpu=2)
    with pytest.raises(InputError, match="number of a GPU"):
        GPUPixelOps(gpu=-1)
    monkeypatch.setenv("PIXELOPS_GPU", "5")
    assert doctor(capsys)[0] == 1


def test_the_reference_compiler_is_stricter_for_es(tmp_path):
    source = "out vec4 O; void main() { float x = 1; O = vec4(x); }"
    assert not complaints({source: ("frag", [DESKTOP_HEADER])}, tmp_path)
    assert "cannot convert" in complaints({source: ("frag", [ES_HEADER])}, tmp_path)[0]
