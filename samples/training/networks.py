"""The restoring networks. Each takes a `net` of layers.py, and gives the restored picture."""

import functools

import numpy as np
import onnx
from onnx import numpy_helper
from scipy import fft

from samples.training.export import MODELS

BLOCK = 8
LUMA = np.reshape([0.299, 0.587, 0.114], (1, 3, 1, 1))
BASIS = fft.dct(np.eye(BLOCK), norm="ortho", axis=0)
COSINES = np.kron(BASIS, BASIS).reshape(-1, 1, BLOCK, BLOCK) * 255 / 4  # JPEG's, in units of 4 grey levels


def layer(net, name, x, channels, size):
    return net.op("Relu", net.conv(name, x, channels, size))


def block(net, name, x, channels, sizes=(3, 3)):
    inner = layer(net, f"{name}.first", x, channels, sizes[0])
    return net.op("Add", x, net.conv(f"{name}.second", inner, channels, sizes[1]))


def enlarged(net, name, x, channels, factor=2):
    return net.unfold(net.conv(name, x, channels * factor**2, 1), factor)


def head(net, picture, channels):
    centred = net.op("Mul", net.op("Add", picture, net.fixed(-128 / 255)), net.fixed(255 / 64))
    return net.conv("head", centred, channels, 6, 2)


def corrected(net, picture, half, eighth):
    """The smallest level sees farthest, so it sets how much of the correction is added."""
    detail = net.op("Mul", net.unfold(net.conv("tail", half, 12, 3), 2), net.fixed(1 / 16))
    strength = net.op("Sigmoid", enlarged(net, "strength", eighth, 1, BLOCK))
    return net.op("Add", net.op("Mul", detail, strength), picture)


def denoise(net, picture):
    """A U-Net at a half, a quarter and an eighth of the picture's size: a camera's blotches are wide."""
    a, b, c = 24, 32, 48
    half = head(net, picture, a)
    quarter = block(net, "quarter", net.conv("to_quarter", half, b, 2, 2), b)
    eighth = block(net, "eighth", net.conv("to_eighth", quarter, c, 2, 2), c)
    quarter = block(net, "quarter.back", net.op("Add", quarter, enlarged(net, "from_eighth", eighth, b)), b)
    mixed = net.op("Relu", net.op("Add", half, enlarged(net, "from_quarter", quarter, a)))
    return corrected(net, picture, layer(net, "half.back", mixed, a, 3), eighth)


def bands():
    """Averages the two tables over low, middle and high frequencies, so that any maker's tables read alike."""
    band = np.digitize(np.add.outer(range(BLOCK), range(BLOCK)).ravel(), [3, 7])
    means = np.array([(band == number) / np.sum(band == number) for number in range(3)])
    return np.kron(np.eye(2), means)[..., None, None] / 2


def _unblocked(net, picture, quantization):
    coarseness = net.filtered(net.op("Log", net.op("Add", quantization, net.fixed(0.05))), bands())
    told = layer(net, "told", coarseness, 32, 1)

    def steered(name, x, channels):
        return net.op("Mul", x, net.op("Add", net.conv(f"{name}.hint", told, channels, 1), net.fixed(1.0)))

    half = block(net, "half", head(net, picture, 32), 32)
    quarter = block(net, "quarter", steered("quarter", net.conv("to_quarter", half, 48, 2, 2), 48), 48)
    # Which of a block's cosines are zero tells how hard it was compressed, if the picture is still on JPEG's grid.
    cosines = net.op("Tanh", net.op("Abs", net.filtered(net.filtered(picture, LUMA), COSINES)))
    eighth = net.op("Add", net.conv("to_eighth", quarter, 64, 2, 2), net.conv("from_cosines", cosines, 64, 1))
    eighth = net.op("Add", eighth, net.conv("eighth.hint", told, 64, 1))
    eighth = block(net, "eighth.wide", block(net, "eighth", eighth, 64, (1, 1)), 64, (3, 1))
    quarter = block(net, "quarter.back", net.op("Add", quarter, enlarged(net, "from_eighth", eighth, 48)), 48, (3, 1))
    half = net.op("Add", half, enlarged(net, "from_quarter", block(net, "quarter.last", quarter, 48), 32))
    half = steered("half", block(net, "half.last", block(net, "half.back", half, 32), 32), 32)
    return corrected(net, picture, half, eighth), half


def dejpeg(net, picture, quantization):
    """A deeper U-Net, steered by the file's luma and chroma tables: 128 steps, or zeros if they are not known."""
    restored, _ = _unblocked(net, picture, quantization)
    # Steps near 1 have lost less than the network would get wrong, so its change fades out from quality 92 to 100.
    step = net.filtered(quantization, np.repeat([1 / 64, 0], 64).reshape(1, -1, 1, 1))
    fine = net.op("Relu", net.op("Add", net.op("Mul", step, net.fixed(-1 / 8)), net.fixed(9 / 8)))
    doubt = net.op("Mul", fine, net.op("Sign", step))
    return net.op("Add", restored, net.op("Mul", net.op("Sub", picture, restored), doubt))


@functools.cache
def _slopes(index):
    stored = {x.name: x for x in onnx.load(MODELS / "upscale2x.onnx").graph.initializer}
    return numpy_helper.to_array(stored[f"layer{index}.slope"])


def upscale2x_jpeg(net, picture, quantization):
    """`dejpeg` and then the layers of `upscale2x`, which also see what the first has found."""
    restored, half = _unblocked(net, picture, quantization)
    found = enlarged(net, "layer0.hint", net.op("Mul", half, net.fixed(1 / 64)), 16)
    x = net.op("Add", net.conv("layer0", restored, 16, 3, exact=True), found)
    for index, channels in enumerate((16, 16, 12)):
        x = net.conv(f"layer{index + 1}", net.leaky(x, _slopes(index)), channels, 3, exact=True)
    return net.op("Add", net.unfold(x, 2), net.doubled(restored))
