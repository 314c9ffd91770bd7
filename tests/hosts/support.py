"""A small model that can tell up from down and red from blue, and what it should give."""

import numpy as np
import onnx

from pixelops import CPUOps, Filter
from tests.model.support import parse

LOPSIDED = """lopsided (float[1,3,H,W] x) => (float[1,3,?,?] y) {
    wide = Conv<pads=[1,1,1,1]>(x, w)
    %s
    y = DepthToSpace<blocksize=2, mode="CRD">(passed)
}"""
ON_HOST = "count = NonZero(first) size = Size(count) one = Cast<to=1>(size) passed = Mul(wide, one)"


def write_model(path, host_step=False):
    weights = np.random.default_rng(0).random((12, 3, 3, 3), np.float32) ** 8 / 8
    weights[np.arange(12), np.arange(12) // 4, 1, 1] = 2
    middle = f"top = ReduceMax<keepdims=0>(wide) up = Exp(top) first = Unsqueeze(up, axes) {ON_HOST}"
    model = parse(LOPSIDED % (middle if host_step else "passed = Identity(wide)"))
    constants = {"w": weights / weights.sum((1, 2, 3), keepdims=True), "axes": np.array([0])}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in constants.items())
    onnx.save(model, path)
    return str(path)


def picture(channels=3, size=(13, 10), seed=0):
    """Bytes, top row first. No pixel is wholly transparent."""
    return np.random.default_rng(seed).integers(1, 256, (size[1], size[0], channels), np.uint8)


def expected(model, pixels, **options):
    """As for a game's pictures, whose alpha is resampled."""
    return Filter(model, ops=CPUOps(), **{"alpha": "resample", **options})(np.ascontiguousarray(pixels))


def assert_same(actual, wanted, levels=1):
    assert actual.shape == wanted.shape
    np.testing.assert_allclose(actual.astype(float), wanted.astype(float), atol=levels, rtol=0)


def upload(host, pixels):
    return host.texture(pixels.shape[1::-1], pixels.shape[2], pixels[::-1].tobytes())


def download(texture, dtype=np.uint8):
    return np.frombuffer(texture.read(), dtype).reshape(texture.height, texture.width, -1)[::-1]
