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


def pixel_art() -> bytes:
    """Scale2x: a pixel's corner takes the colour of the two neighbours beside it, if a slanted edge runs there.

    Pixels are only compared and copied, so no new colour appears. Invisible ones count as alike.
    """
    places = {"up": (0, 1), "left": (1, 0), "right": (1, 2), "down": (2, 1)}
    numbers = {"pads": [0, 0, 1, 1] * 2, "axes": [2, 3], "channel": [1], "last": [3], "end": [4]}
    lines = ['padded = Pad<mode="edge">(picture, pads) alpha = Slice(padded, last, end, channel)']
    lines += ["shown = Sign(alpha) seen = Mul(padded, shown) tiny = Constant<value_float=1e-6>()"]
    for name, starts in places.items():
        numbers |= {f"{name}_starts": list(starts), f"{name}_ends": [start - 2 or 2**31 for start in starts]}
        lines += [f"{x}_{name} = Slice({x}, {name}_starts, {name}_ends, axes)" for x in ("padded", "seen")]
    corners = [(row, column) for row in ("up", "down") for column in ("left", "right")]
    for a, b in [*corners, ("up", "down"), ("left", "right")]:
        lines += [f"d_{a}{b} = Sub(seen_{a}, seen_{b}) e_{a}{b} = ReduceL1<axes=[1]>(d_{a}{b})"]
    lines += ["least = Min(e_updown, e_leftright) edge = Greater(least, tiny)"]
    for a, b in corners:
        lines += [f"same_{a}{b} = Less(e_{a}{b}, tiny) slant_{a}{b} = And(edge, same_{a}{b})"]
        lines += [f"{a}{b} = Where(slant_{a}{b}, padded_{b}, picture)"]
    lines += [
        "blocks = Concat<axis=1>(upleft, upright, downleft, downright) result = DepthToSpace<blocksize=2>(blocks)"
    ]
    header = HEADER.replace("(float[N,3,H,W] result", "(float[N,3,H2,W2] result").replace("N,3", "N,4")
    model = parser.parse_model(f"{header} {{ {' '.join(lines)} }}")
    model.graph.initializer.extend(numpy_helper.from_array(np.array(x, np.int64), name) for name, x in numbers.items())
    return model.SerializeToString()


CLASSICS = {"pixel-art": pixel_art, "sharpen": sharpen, "blur": blur, "edges": edges}
