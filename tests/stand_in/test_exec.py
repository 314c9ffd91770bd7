"""`pixelops exec` and `install`, each in processes of its own, since this one needs the real onnxruntime."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import onnx
import pytest

from pixelops.cli.main import main
from pixelops.runtime.stand_in.installing import SITE

APP = """
import importlib.metadata, importlib.util, sys, numpy, onnxruntime
from onnxruntime.capi import _pybind_state
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from onnxruntime.transformers.io_binding_helper import TypeHelper
assert importlib.util.find_spec("onnxruntime") and importlib.util.find_spec("onnxruntime.capi._pybind_state")
assert "pixelops" in importlib.metadata.metadata("onnxruntime")["Summary"]
assert importlib.metadata.version("onnxruntime") == onnxruntime.__version__
session = onnxruntime.InferenceSession("double.onnx", providers=["CPUExecutionProvider"])
try:
    session.run(None, {"x": numpy.ones(3, "f4")})
except InvalidArgument:
    value = onnxruntime.OrtValue.ortvalue_from_numpy(numpy.ones(2, "f4"))
    (result,) = session.run_with_ort_values(None, {"x": value})
    print(result.device_name(), result.numpy().tolist())
"""
FAMILY = """
import multiprocessing, subprocess, sys
WHERE = "import importlib.util; print(importlib.util.find_spec('onnxruntime').origin)"
if __name__ == "__main__":
    subprocess.run([sys.executable, "-c", WHERE])
    child = multiprocessing.get_context("spawn").Process(target=exec, args=[WHERE])
    child.start()
    child.join()
"""
SERVER = """
import multiprocessing, os, numpy, onnxruntime
session = onnxruntime.InferenceSession("double.onnx")
session.get_providers()
def answer():
    print(session.run(None, {"x": numpy.ones(2, "f4")})[0], session.ops.device_type, flush=True)
def in_a_fork():
    child = multiprocessing.get_context("fork").Process(target=answer, daemon=True)
    child.start()
    child.join(60)
in_a_fork()
answer()
del os.environ["PIXELOPS_DEVICE"]
in_a_fork()
"""
EXEC = "-m", "pixelops", "exec"
INSTALL = "import pixelops; pixelops.install(); "


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch, double):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PIXELOPS_DEVICE", "gpu")
    onnx.save(double, "double.onnx")


def python(*arguments, executable=sys.executable):
    return subprocess.run([executable, *arguments], capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("start", [(*EXEC, "app.py"), ("-c", INSTALL + "import app")], ids=["exec", "install"])
def test_a_program_written_for_onnxruntime_runs_on_shaders(start):
    Path("app.py").write_text(APP)
    done = python(*start)
    assert (done.stdout, done.stderr) == ("gpu [2.0, 2.0]\n", "")


@pytest.mark.parametrize("first", ["", INSTALL], ids=["exec", "install"])
def test_child_processes_get_the_stand_in(first):
    Path("family.py").write_text(first + FAMILY.lstrip())
    done = python(*([] if first else EXEC), "family.py")
    assert done.stdout.splitlines() == [os.path.join(SITE, "onnxruntime", "__init__.py")] * 2


@pytest.mark.parametrize("program", [["echo.py"], ["-m", "echo"], ["--", "echo.py"]], ids=" ".join)
def test_arguments_and_the_exit_status_are_the_programs_own(program):
    Path("echo.py").write_text("import sys; print(__name__, sys.argv[1:]); sys.exit(7)")
    arguments = ["--help", "-m", "two words", "--", "-h", ""]
    done = python(*EXEC, *program, *arguments)
    assert (done.returncode, done.stdout) == (7, f"__main__ {arguments}\n")


def test_a_forked_worker_has_the_gpu_unless_its_parent_has_used_opengl():
    Path("server.py").write_text(SERVER)
    done = python(*EXEC, "server.py")
    assert done.stdout.splitlines() == ["[2. 2.] gpu", "[2. 2.] gpu", "[2. 2.] cpu"]
    assert "OpenGL does not survive fork" in done.stderr


def test_an_installed_command_runs(monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable))
    assert SITE in python(*EXEC, "python", "-c", "import sys; print(*sys.path)").stdout


@pytest.mark.parametrize(("words", "said"), [([], "Give a script"), (["-m"], "Give a"), (["absent.py"], "absent.py")])
def test_a_missing_program_is_one_line(words, said, capsys):
    assert main(["exec", *words]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert said in line


def test_installing_late_says_who_keeps_onnxruntime_and_installing_twice_changes_nothing():
    done = python(
        "-c",
        f"import onnxruntime as real; {INSTALL} import onnxruntime as first; {INSTALL} import onnxruntime, os, sys;"
        "print(first is not real, first is onnxruntime, os.environ['PYTHONPATH'].count(sys.path[0]))",
    )
    assert done.stdout == "True True 1\n"
    assert done.stderr.count("Call pixelops.install() before") == 1


def test_a_child_in_an_environment_without_pixelops_keeps_its_onnxruntime(monkeypatch):
    venv.create("other", symlinks=True)
    Path("own").mkdir()
    Path("own/onnxruntime.py").write_text("whose = 'its own'")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([SITE, "own"]))
    done = python("-c", "import onnxruntime; print(onnxruntime.whose)", executable="other/bin/python")
    assert done.stdout == "its own\n"
    assert "has no pixelops" in done.stderr
