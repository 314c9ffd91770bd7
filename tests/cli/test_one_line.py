"""With the default device, whose notice must not come before the error."""

import os
import subprocess
import sys

import pytest
from PIL import Image


@pytest.mark.parametrize(
    ("arguments", "culprit"),
    [
        ("filter missing.png -m upscale2x -o out.png", "missing.png"),
        ("filter broken.png -m upscale2x -o out.png", "broken.png"),
        ("filter good.png -m missing.onnx -o out.png", "missing.onnx"),
        ("filter good.png -m broken.onnx -o out.png", "broken.onnx"),
        ("run broken.onnx -o out.npz", "broken.onnx"),
    ],
)
def test_a_missing_or_broken_file_gives_one_line_that_names_it(tmp_path, arguments, culprit):
    Image.effect_noise((64, 64), 50).save(tmp_path / "good.png")
    for name in "broken.png", "broken.onnx":
        (tmp_path / name).write_bytes((tmp_path / "good.png").read_bytes()[:500])
    settings = {name: value for name, value in os.environ.items() if name != "PIXELOPS_DEVICE"}
    command = [sys.executable, "-m", "pixelops", *arguments.split()]
    done = subprocess.run(command, cwd=tmp_path, env=settings, capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, culprit in line) == (1, True)
    assert not list(tmp_path.glob("out*"))
