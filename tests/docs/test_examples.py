"""Runs the `python` and `sh` blocks of README.md and docs/, in shaders, on small files of the names that they use."""

import os
import subprocess
import sysconfig

import av
import numpy as np
import onnx
import pytest
from PIL import Image

import pixelops
from pixelops.ops.custom import CUSTOM_OPERATORS
from tests.docs import reader
from tests.docs.pages import PAGES, examples
from tests.files.support import smooth
from tests.gl.processes import run_apart
from tests.model.support import parse

MODELS = {
    "model": "y = Tanh(input)",
    "segmenter": "y = ReduceMean<axes=[1]>(input)",
    "x4": "scales = Constant<value_floats=[1.0, 1.0, 4.0, 4.0]>() y = Resize(input, , scales)",
}
GAMES = [code for code in examples("docs/embedding.md", "python") if reader.is_a_game(code)]
SETTINGS = {"PIXELOPS_DEVICE": "gpu"}


def pages_with(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if examples(page, language)])


@pytest.fixture
def folder(tmp_path):
    pixels = smooth()
    (tmp_path / "holiday").mkdir()
    for name in ("photo.jpg", "portrait.jpg", "scan.png", "holiday/beach.jpg"):
        Image.fromarray(pixels).save(tmp_path / name)
    for name, body in MODELS.items():
        model = parse(f"g (float[1,3,H,W] input) => (float[1,?,?,?] y) {{ {body} }}", opset=17)
        onnx.save(model, tmp_path / f"{name}.onnx")
    np.save(tmp_path / "x.npy", np.ones((1, 3, 8, 8), np.float32))
    with av.open(str(tmp_path / "clip.mp4"), "w") as container:
        stream = container.add_stream("libx264", 25, width=pixels.shape[1], height=pixels.shape[0])
        container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)) + stream.encode())
    return tmp_path


@pages_with("sh")
def test_commands(page, folder):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    command = ["bash", "-euxo", "pipefail", "-c", "".join(examples(page, "sh"))]
    done = subprocess.run(command, cwd=folder, env=os.environ | SETTINGS | {"PATH": path}, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


@pages_with("python")
def test_python(page, folder, display):
    run_apart(reader.follow, page, str(folder), **display, **SETTINGS)


@pytest.mark.parametrize("code", GAMES, ids=["pyglet", "pygame"])
def test_games(code, display):
    run_apart(reader.play, code, **display, **SETTINGS)


def test_the_glsl_function_is_the_snake(gpu):
    (glsl,) = examples("docs/models.md", "glsl")
    layer = pixelops.register_operator("com.example", "Snake", lambda x, alpha: x, glsl=glsl)
    del CUSTOM_OPERATORS["com.example", "Snake"]
    x = np.linspace(-2, 2, 9, dtype=np.float32)
    np.testing.assert_allclose(layer(gpu, x, alpha=2.0).numpy(), x + np.sin(2 * x) ** 2 / 2, atol=1e-4)
