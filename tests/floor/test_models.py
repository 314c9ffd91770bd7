"""Real models in shaders. `make floor` runs these on the oldest drivers."""

import runpy
from pathlib import Path

import numpy as np
import skimage.data

from pixelops import Filter
from pixelops.runtime import device
from tests.filters.networks import distance, photo, reference


def test_real_esrgan(gpu, shared):
    path, before = shared / "models/realesr-animevideov3.onnx", gpu.draws
    pixels = photo(8, 600)[:, :280]  # the result is wider than the smallest texture
    assert distance(Filter(path, ops=gpu)(pixels), reference(path, pixels)) <= 0.55
    assert gpu.draws > before + 18


def test_the_detector_sample(gpu, shared, monkeypatch):
    import pygame

    samples, before = Path(__file__).parents[2] / "samples", gpu.draws
    monkeypatch.syspath_prepend(samples)
    monkeypatch.setenv("PIXELOPS_DEVICE", "gpu")
    monkeypatch.setattr(device, "_shared", {"fp32": gpu})
    monkeypatch.setattr("pixelops.InferenceSession.prepare", lambda _: None)  # it would compile for minutes of use
    detect = runpy.run_path(str(samples / "detector.py"))["Detector"](shared / "models/yolox-nano.onnx")
    ((kind, score, box),) = detect(pygame.surfarray.make_surface(skimage.data.astronaut().swapaxes(0, 1)))
    assert kind == 0 and score > 0.7 and gpu.draws > before + 100
    np.testing.assert_allclose([box.left, box.top, box.right, box.bottom], [15, 15, 365, 510], atol=30)
