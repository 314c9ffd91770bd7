"""The built-in filters that need no training, as ONNX graphs."""

from __future__ import annotations

import math

import numpy as np
from onnx import numpy_helper, parser

HEADER = '<ir_version: 8, opset_import: ["": 17]> filter (float[N,3,H,W] picture) => (float[N,3,H,W] result)'
# Two passes of a separable kernel cost its width twice, not squared.
BLURRED = "wide = Conv<group=3>(padded, across) blurred = Conv<group=3>(wide, down)"


def _model(body: str, margin: int, **constants: np.ndarray) -> bytes:
    """`body` reads `padded`, which is the picture with its edges repeated. Each kernel serves all three channels."""
    model = parser.parse_model(f'{HEADER} {{ padded = Pad<mode="edge">(picture, pads) {body} }}')
    arrays = {name: np.tile(np.float32(kernel), (3, 1, 1, 1)) for name, kernel in constants.items()}
    arrays["pads"] = np.array([0, 0, margin, margin] * 2)
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    return model.SerializeToString()


def _with_gaussian(body: str, deviation: float) -> bytes:
    margin = math.ceil(3 * deviation)
    bell = np.exp(-0.5 * (np.arange(-margin, margin + 1) / deviation) ** 2)
    bell /= bell.sum()
    return _model(f"{BLURRED} {body}", margin, across=bell[None], down=bell[:, None])


def blur() -> bytes:
    return _with_gaussian("result = Identity(blurred)", 2)


def sharpen() -> bytes:
    return _with_gaussian("detail = Sub(picture, blurred) result = Add(picture, detail)", 1)


def edges() -> bytes:
    """A step from black to white gives white."""
    sobel = np.outer([1, 2, 1], [-1, 0, 1]) / 4
    body = """x = Conv<group=3>(padded, across) y = Conv<group=3>(padded, down)
              xx = Mul(x, x) yy = Mul(y, y) squares = Add(xx, yy) result = Sqrt(squares)"""
    return _model(body, 1, across=sobel, down=sobel.T)


CLASSICS = {"sharpen": sharpen, "blur": blur, "edges": edges}
