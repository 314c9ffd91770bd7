"""A program frozen by PyInstaller, which finds the hook by itself."""

import subprocess
import sys

import numpy as np
import onnx

import pixelops

GAME = """
import numpy, pixelops
pixelops.install()
import onnxruntime
upscale = pixelops.Filter("upscale2x", ops=pixelops.GPUPixelOps())
numpy.save("big.npy", upscale(numpy.load("small.npy")))
print(onnxruntime.InferenceSession("double.onnx").run(None, {"x": numpy.ones(2, "f4")})[0], onnxruntime.__pixelops__)
"""
# What the tests' other packages would drag in, which only takes time.
UNUSED = "matplotlib onnxruntime setuptools pkg_resources tkinter pytest pygments scipy dask onnx.reference pooch"


def test_a_frozen_game_has_the_shaders_the_models_and_the_stand_in(tmp_path, monkeypatch, double, cpu):
    monkeypatch.chdir(tmp_path)
    small = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
    np.save("small.npy", small)
    onnx.save(double, "double.onnx")
    (tmp_path / "game.py").write_text(GAME)
    unused = [f"--exclude-module={name}" for name in UNUSED.split()]
    subprocess.run([sys.executable, "-m", "PyInstaller", "--log-level=ERROR", *unused, "game.py"], check=True)
    assert subprocess.check_output("dist/game/game", text=True) == f"[2. 2.] {pixelops.__version__}\n"
    np.testing.assert_allclose(np.load("big.npy"), pixelops.Filter("upscale2x", ops=cpu)(small).astype(int), atol=1)
    assert not (tmp_path / "dist/game/_internal/av").exists()
