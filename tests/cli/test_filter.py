import errno
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pixelops import Filter
from pixelops.cli.main import main
from pixelops.imaging.builtin import BUILT_IN
from tests.imaging.support import INVERT, noise_picture, save_model


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    noise_picture().save("a.png")


def run(line, *inputs, model="upscale2x", device="cpu"):
    return main(["filter", *inputs, *line.split(), "-m", model, "--device", device])


def files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def refused(capsys):
    """Checks that a command fails in one line and changes no file, and gives the line."""

    def check(*arguments, **options):
        before = files()
        assert run(*arguments, **options) == 1
        assert files() == before
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return check


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_chain(cpu, device):
    save_model(Path(), INVERT)
    assert run("a.png -o out.png -m model.onnx", device=device) == 0
    expected = Filter("upscale2x", ops=cpu)(255 - np.asarray(noise_picture()))
    np.testing.assert_allclose(np.array(Image.open("out.png"), int), expected, atol=1)


def test_several_inputs_go_to_a_folder_and_keep_their_formats():
    for name in ("é 猫.JPG", "c.gif"):
        noise_picture().save(name)
    assert run("a.png c.gif -o new/out", "é 猫.JPG") == 0
    formats = {path.name: Image.open(path).format for path in Path("new/out").iterdir()}
    assert formats == {"a.png": "PNG", "é 猫.JPG": "JPEG", "c.png": "PNG"}


def test_a_bad_file_does_not_end_the_batch(capsys):
    assert run("missing.png a.png -o out") == 1
    assert os.listdir("out") == ["a.png"]
    assert "missing.png" in capsys.readouterr().err


@pytest.mark.parametrize("output", ["a.png", ".", "./", "soft.png", "hard.png"])
def test_an_input_is_never_replaced(refused, output):
    os.symlink("a.png", "soft.png")
    os.link("a.png", "hard.png")
    assert "is an input" in refused(f"a.png -o {output} --overwrite")


def test_an_output_is_replaced_only_when_asked_and_stays_private(refused):
    Path("out.png").touch(0o600)
    assert "--overwrite" in refused("a.png -o out.png")
    assert run("a.png -o out.png --overwrite") == 0
    assert Image.open("out.png").size == (26, 14)
    assert Path("out.png").stat().st_mode & 0o777 == 0o600


def test_two_inputs_never_share_an_output(refused):
    noise_picture().save("a.gif")
    assert "both" in refused("a.png a.gif -o out --overwrite")
    assert "Name a folder" in refused("a.png a.gif -o out.png")


@pytest.mark.parametrize("output", ["out.gif", "out", "a.png/out.png", "x" * 300 + ".png"])
def test_impossible_output(refused, output):
    assert output in refused(f"a.png -o {output}")


@pytest.mark.parametrize("length", [None, 0, 20, 200])
def test_missing_or_broken_picture(refused, length):
    if length is not None:
        Path("bad.png").write_bytes(Path("a.png").read_bytes()[:length])
    assert "bad.png" in refused("bad.png -o out.png")


@pytest.mark.parametrize("length", [None, 0, 5000])
def test_missing_or_broken_model(refused, length):
    if length is not None:
        Path("bad.onnx").write_bytes(BUILT_IN["upscale2x"].read_bytes()[:length])
    assert "bad.onnx" in refused("a.png -o out.png", model="bad.onnx")


def test_wrong_size_names_picture_and_model(refused):
    save_model(Path(), inputs="float[1,3,8,8] x")
    assert "a.png: model.onnx takes only" in refused("a.png -o out.png", model="model.onnx")


def test_control_characters_are_escaped(refused):
    assert r"\x1b[2J\n.png" in refused("-o out.png", "\x1b[2J\n.png")


@pytest.mark.parametrize(("failure", "status"), [(OSError(errno.ENOSPC, "No space left"), 1), (KeyboardInterrupt, 130)])
def test_an_unfinished_write_leaves_the_old_output(monkeypatch, failure, status):
    def save(picture, file, *_, **__):
        file.write(b"half")
        raise failure

    Path("out.png").write_bytes(b"old")
    before = files()
    monkeypatch.setattr(Image.Image, "save", save)
    assert run("a.png -o out.png --overwrite") == status
    assert files() == before
