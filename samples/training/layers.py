"""A network is written once, as calls on a `net`. `Running` runs those in torch, and `Writing` writes them as ONNX."""

import numpy as np
import onnx
import torch
from onnx import TensorProto, numpy_helper
from torch.nn import functional

from samples.training.export import Export

DEVICE = "cuda" if torch.cuda.device_count() else "cpu"


def first_matrix(name, outputs, size, inputs):
    gain = 0.05 if name.endswith(("tail", ".second", ".hint")) else 0.7  # what is added to something starts small
    weights = torch.randn(outputs, size, size, inputs) * gain / (size * inputs**0.5)
    if name == "head":
        # Faint local detail is what matters, and overall brightness would drown it.
        weights[:, [0, -1]] = weights[:, :, [0, -1]] = 0
        weights[:, 1:-1, 1:-1] -= weights[:, 1:-1, 1:-1].mean((1, 2), keepdim=True)
        weights *= 5
    return functional.pad(weights.flatten(1), (0, 1))


def saved_matrices(path):
    """The layers of a model that this script wrote."""
    saved = {x.name: torch.tensor(numpy_helper.to_array(x)).float() for x in onnx.load(path).graph.initializer}
    names = [name.removesuffix(".bias") for name in saved if name.endswith(".bias")]
    return {
        name: torch.column_stack([saved[f"{name}.weights"].permute(0, 2, 3, 1).flatten(1), saved[f"{name}.bias"] * 10])
        for name in names
    }


class Running:
    """Makes each layer on first use: a matrix whose last column is the bias."""

    def __init__(self, layers):
        self.layers = {name: matrix.to(DEVICE).requires_grad_() for name, matrix in layers.items()}
        self._arrays = {}

    def op(self, op_type, *inputs):
        return getattr(torch, op_type.lower())(*inputs)

    def fixed(self, value):
        """An array goes to the device once, as a recorded step cannot send it."""
        if np.ndim(value) and value.tobytes() not in self._arrays:
            self._arrays[value.tobytes()] = torch.tensor(value).float().to(DEVICE)
        return self._arrays[value.tobytes()] if np.ndim(value) else value

    def filtered(self, x, kernels):
        """A fixed convolution, whose windows lie side by side."""
        return functional.conv2d(x, self.fixed(kernels), stride=kernels.shape[-1])

    def leaky(self, x, slopes):
        return torch.where(x > 0, x, x * self.fixed(slopes))

    def doubled(self, x):
        return functional.interpolate(x, scale_factor=2)

    def unfold(self, x, factor):
        return functional.pixel_shuffle(x, factor)

    def parameters(self, name, size):
        matrix = self.layers[name]
        return matrix[:, :-1].reshape(len(matrix), size, size, -1).permute(0, 3, 1, 2), matrix[:, -1] * 0.1

    def conv(self, name, x, channels, size, stride=1, exact=False):
        """An `exact` layer works on the picture itself, so it keeps float32 and repeats the edges."""
        if name not in self.layers:
            self.layers[name] = first_matrix(name, channels, size, x.shape[1]).to(DEVICE).requires_grad_()
        dtype = torch.float32 if exact else torch.bfloat16
        weights, bias = (part.to(dtype) for part in self.parameters(name, size))
        x = x.to(dtype, memory_format=torch.channels_last)
        if exact:
            return functional.conv2d(functional.pad(x, [size // 2] * 4, "replicate"), weights, bias)
        return functional.conv2d(x, weights, bias, stride, (size - stride) // 2)


class Writing(Export):
    """Stores the trained weights in float16, to halve the file."""

    def __init__(self, trained):
        super().__init__()
        self.trained = trained

    def op(self, op_type, *inputs, **attributes):
        return self.add(op_type, inputs, f"{op_type.lower()}{len(self.nodes)}", **attributes)

    def fixed(self, value):
        return self.constant(f"constant{len(self.constants)}", np.float32(value))

    def filtered(self, x, kernels):
        return self.op("Conv", x, self.fixed(kernels), strides=[kernels.shape[-1]] * 2)

    def leaky(self, x, slopes):
        return self.op("PRelu", x, self.fixed(slopes))

    def unfold(self, x, factor):
        return self.op("DepthToSpace", x, blocksize=factor, mode="CRD")

    def conv(self, name, x, channels, size, stride=1, exact=False):
        parameters = (
            self.op("Cast", self.constant(f"{name}.{kind}", values.detach().half().cpu()), to=TensorProto.FLOAT)
            for kind, values in zip(("weights", "bias"), self.trained.parameters(name, size), strict=True)
        )
        if exact:
            x = self.op("Pad", x, self.constant(f"{name}.pads", [0, 0, size // 2, size // 2] * 2), mode="edge")
            return self.add("Conv", [x, *parameters], name)
        return self.add("Conv", [x, *parameters], name, strides=[stride] * 2, pads=[(size - stride) // 2] * 4)
