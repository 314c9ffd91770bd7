"""What the trained built-in models share: the network, its training, and its export to ONNX."""

import argparse
import itertools
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from PIL import Image
from torch.nn import functional

MODELS = Path(__file__).parents[1] / "pixelops/filters/models"
PATCH = 40


class Network(torch.nn.Module):
    """Unpadded 3x3 convolutions with PRelu between. Each layer is one matrix whose last column is the bias."""

    def __init__(self, channels):
        super().__init__()
        self.layers = torch.nn.ParameterList(
            torch.randn(outputs, 9 * inputs + 1) * 0.5 / (9 * inputs) ** 0.5
            for inputs, outputs in itertools.pairwise(channels)
        )
        self.slopes = torch.nn.ParameterList(torch.full((count,), 0.25) for count in channels[1:-1])
        with torch.no_grad():
            self.layers[-1] *= 0.1
            for layer in self.layers:
                layer[:, -1] = 0

    def convolutions(self):
        """The weights and bias of each layer. The first sees pixels centred on mid-grey."""
        pairs = [(layer[:, :-1].reshape(len(layer), -1, 3, 3), layer[:, -1] * 0.1) for layer in self.layers]
        weights, bias = pairs[0]
        return [(weights, bias - 0.5 * weights.sum((1, 2, 3))), *pairs[1:]]

    def forward(self, x):
        for (weights, bias), slope in itertools.zip_longest(self.convolutions(), self.slopes):
            x = functional.conv2d(x, weights, bias)
            if slope is not None:
                x = torch.addcmul(x, (-x).relu(), 1 - slope[:, None, None])  # PRelu, with a much faster gradient
        return x


class Soap(torch.optim.Optimizer):
    """Adam in the eigenbasis of each matrix's gradient covariances (SOAP, Vyas et al. 2024).

    Neighbouring pixels and colour channels are so alike that plain Adam needs many times the steps.
    """

    def __init__(self, matrices, lr):
        super().__init__(matrices, {"lr": lr})
        self.count = 0

    @torch.no_grad()
    def step(self):
        self.count += 1
        (group,) = self.param_groups
        for matrix in group["params"]:
            self._average(matrix, "rows", matrix.grad @ matrix.grad.T, 0.01)
            self._average(matrix, "columns", matrix.grad.T @ matrix.grad, 0.01)
        if self.count < 20 or self.count % 40 == 0:
            self.find_bases()
        for matrix in group["params"]:
            left, right = self.state[matrix]["rows basis"], self.state[matrix]["columns basis"]
            mean = left.T @ self._average(matrix, "mean", matrix.grad, 0.05) @ right
            variance = self._average(matrix, "variance", (left.T @ matrix.grad @ right).square(), 0.01)
            matrix -= group["lr"] * (left @ (mean / (variance.sqrt() + 1e-12)).clamp(-3, 3) @ right.T)

    def find_bases(self):
        """In place, so that a recorded CUDA graph of `step` sees them."""
        for state, side in itertools.product(self.state.values(), ("rows", "columns")):
            basis = torch.linalg.eigh(state[side].double()).eigenvectors.float()
            state.setdefault(f"{side} basis", basis).copy_(basis)

    def _average(self, matrix, name, value, rate):
        state = self.state[matrix]
        if name not in state:
            state[name] = value.clone()
        return state[name].lerp_(value, rate)


def turned(picture, random):
    turn = random.integers(8)
    return picture.transpose(Image.Transpose(turn - 1)) if turn else picture


def fold(picture):
    """HWC bytes with each 2x2 block of a square RGB picture as 12 channels, in the order of DepthToSpace's CRD."""
    half = picture.width // 2
    return np.asarray(picture).reshape(half, 2, half, 2, 3).transpose(0, 2, 4, 1, 3).reshape(half, half, 12)


def batches(given, wanted, margin, count, seed):
    """Endless patches of `given`, each with what its centre lacks of `wanted`. Both are NHWC bytes."""
    random = np.random.default_rng(seed)
    limits = (len(given), given.shape[1] - PATCH + 1, given.shape[2] - PATCH + 1)
    centre = np.s_[:, margin:-margin, margin:-margin]
    while True:
        places = [np.s_[n, y : y + PATCH, x : x + PATCH] for n, y, x in random.integers(limits, size=(count, 3))]
        patches, targets = (np.stack([pictures[place] for place in places]) for pictures in (given, wanted))
        unchanged = patches[centre].repeat(wanted.shape[3] // given.shape[3], axis=3)
        detail = np.subtract(targets[centre], unchanged, dtype=np.int16)
        yield tuple(torch.from_numpy(part).permute(0, 3, 1, 2) / 255 for part in (patches, detail))


def train(network, source, steps, pace=1):
    optimisers = [Soap(network.layers, lr=7e-3 * pace), torch.optim.Adam(network.slopes, lr=5e-3 * pace)]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min((step + 1) / 200, 1 - step / steps))
        for optimiser in optimisers
    ]
    losses = []
    for step, (patches, detail) in enumerate(itertools.islice(source, steps), 1):
        # A root for each patch keeps the few with the most contrast from deciding everything.
        loss = ((network(patches) - detail).square().mean((1, 2, 3)) + 1e-5).sqrt().mean()
        network.zero_grad()
        loss.backward()
        for stepper in (*optimisers, *schedules):
            stepper.step()
        losses.append(loss.item())
        if step % 1000 == 0:
            print(f"step {step}: error {255 * np.mean(losses[-1000:]):.3f} of 255", flush=True)
    return network


class Export:
    """Builds a model from its input, "picture", node by node."""

    def __init__(self):
        self.nodes, self.constants = [], []

    def add(self, op_type, inputs, name, **attributes):
        self.nodes.append(helper.make_node(op_type, inputs, [name], name=name, **attributes))
        return name

    def constant(self, name, values):
        self.constants.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def padded(self, margin):
        return self.add("Pad", ["picture", self.constant("pads", [0, 0, margin, margin] * 2)], "padded", mode="edge")

    def detail(self, x, convolutions, slopes, stride=1, prefix=""):
        """The network's layers, the first with this stride, and their 12 channels unfolded."""
        for index, ((weights, bias), slope) in enumerate(itertools.zip_longest(convolutions, slopes)):
            layer = f"{prefix}layer{index}"
            parameters = (
                self.constant(f"{layer}.weights", weights.detach()),
                self.constant(f"{layer}.bias", bias.detach()),
            )
            x = self.add("Conv", [x, *parameters], layer, strides=[1 if index else stride] * 2)
            if slope is not None:
                x = self.add(
                    "PRelu", [x, self.constant(f"{layer}.slope", slope.detach()[:, None, None])], f"{layer}.prelu"
                )
        return self.add("DepthToSpace", [x], f"{prefix}detail", blocksize=2, mode="CRD")

    def save(self, name, description, path):
        ends = {"picture": ("height", "width"), self.nodes[-1].name: ("new_height", "new_width")}
        source, result = (
            helper.make_tensor_value_info(end, onnx.TensorProto.FLOAT, ["batch", 3, *size])
            for end, size in ends.items()
        )
        graph = helper.make_graph(self.nodes, name, [source], [result], self.constants)
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        model.producer_name, model.doc_string = "pixelops", description
        onnx.checker.check_model(model, full_check=True)
        onnx.save(model, path)


def start(name, **defaults):
    """Read the command line, which has a flag for each of the `defaults`, and make torch repeatable."""
    parser = argparse.ArgumentParser(description=f"Train the built-in model {name}.")
    for flag, default in defaults.items():
        parser.add_argument(f"--{flag}", type=type(default), default=default)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=MODELS / f"{name}.onnx")
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    torch.set_num_threads(1)  # the order of sums, and so the result, must not depend on the number of cores
    return args
