"""What Windows's shells, consoles and permissions need, as far as any system can show it."""

import os
import subprocess
import sys
from pathlib import Path

import onnx
import onnx.parser
import pytest
from PIL import Image

from pixelops.cli.main import main
from pixelops.support.atomic import atomic_write


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_wildcards_that_the_shell_left(capsys):
    os.mkdir("in [2020]")
    for name in ("a.png", "b.png", "c.jpg", "d?.png", "d1.png"):
        Image.new("RGB", (8, 8)).save(f"in [2020]/{name}")
    options = ["-m", "blur", "--device", "cpu", "-o"]
    assert main(["filter", "in [2020]/?.png", "in*/*.jpg", "in [2020]/d?.png", *options, "out"]) == 0
    assert sorted(os.listdir("out")) == ["a.png", "b.png", "c.jpg", "d?.png"]
    assert main(["filter", "*.gif", *options, "out"]) == 1
    assert "No file matches *.gif" in capsys.readouterr().err


@pytest.mark.parametrize(("encoding", "shown"), [("cp1252", r"\u0432\u0445"), ("cp866", "вх")])
def test_any_encoding(encoding, shown):
    model = onnx.parser.parse_model('<opset_import: ["" : 17]> g (float[1] x) => (float[1] y) { y = Relu(x) }')
    model.graph.input[0].name = model.graph.node[0].input[0] = "вх"
    onnx.save(model, "модель.onnx")
    command = [sys.executable, "-m", "pixelops", "inspect", "модель.onnx"]
    assert shown in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": encoding}, encoding=encoding)


def test_an_output_is_made_in_its_own_folder_as_any_file_is():
    Path("plain").touch()
    with atomic_write(Path("out")) as file:
        assert [path.is_file() for path in Path().iterdir()] == [True, True]
        file.write(b"data")
    assert Path("out").stat().st_mode == Path("plain").stat().st_mode
    assert sorted(os.listdir()) == ["out", "plain"]
