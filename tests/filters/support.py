"""Tiny picture models and pictures for tests."""

import struct
import zlib

import numpy as np
import onnx
import onnx.parser
from PIL import Image

IDENTITY = "y = Identity(x)"
INVERT = "one = Constant<value_float=1.0>() y = Sub(one, x)"
DOUBLE = 'scales = Constant<value_floats=[1.0, 1.0, 2.0, 2.0]>() y = Resize<mode="linear">(x, , scales)'


def scaled(factor, offset=0.0):
    return f"a = Constant<value_float={factor}>() b = Constant<value_float={offset}>() t = Mul(x, a) y = Add(t, b)"


def save_model(folder, body=IDENTITY, inputs="float[N,3,H,W] x", outputs="float[?,?,?,?] y", name="model.onnx"):
    text = f'<ir_version: 8, opset_import: ["" : 17]> picture ({inputs}) => ({outputs}) {{ {body} }}'
    onnx.save(onnx.parser.parse_model(text), folder / name)
    return folder / name


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def noise_picture(mode="RGB", size=(13, 7)):
    return Image.frombytes(mode, size, noise(size[0] * size[1] * 4).tobytes())


def save_deep_png(path, colour_type, channels):
    """A 2x2 PNG of 16 bits a channel. Pillow cannot write the coloured ones."""
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", 2, 2, 16, colour_type, 0, 0, 0),
        b"IDAT": zlib.compress((b"\0" + noise(4 * channels).tobytes()) * 2),
        b"IEND": b"",
    }
    parts = (struct.pack(">I", len(d)) + k + d + struct.pack(">I", zlib.crc32(k + d)) for k, d in chunks.items())
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(parts))
