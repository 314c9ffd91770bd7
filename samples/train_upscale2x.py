"""Train the built-in model `upscale2x` and write it as ONNX.

pip install -e ".[train]"
python samples/train_upscale2x.py
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from PIL import Image
from torch.nn import functional
from training_pictures import SIDE, Painter

MODEL = Path(__file__).parents[1] / "pixelops/imaging/models/upscale2x.onnx"
CHANNELS = (3, 16, 16, 16, 12)
MARGIN = len(CHANNELS) - 1  # each unpadded 3x3 convolution eats one pixel a side
PATCH, BATCH = 40, 16
REDUCTIONS = {Image.Resampling.BICUBIC: 0.8, Image.Resampling.BOX: 0.1, Image.Resampling.LANCZOS: 0.1}


class Network(torch.nn.Module):
    """Predicts what nearest-neighbour enlargement lacks. Each layer is one matrix whose last column is the bias."""

    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ParameterList(
            torch.randn(outputs, 9 * inputs + 1) * 0.5 / (9 * inputs) ** 0.5
            for inputs, outputs in itertools.pairwise(CHANNELS)
        )
        self.slopes = torch.nn.ParameterList(torch.full((count,), 0.25) for count in CHANNELS[1:-1])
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
            gradient, state = matrix.grad, self.state[matrix]

            def average(name, value, rate, state=state):
                return state.setdefault(name, value.clone()).lerp_(value, rate)

            rows = average("rows", gradient @ gradient.T, 0.01)
            columns = average("columns", gradient.T @ gradient, 0.01)
            if self.count < 20 or self.count % 40 == 0:
                state["bases"] = [torch.linalg.eigh(side.double()).eigenvectors.float() for side in (rows, columns)]
            left, right = state["bases"]
            mean = left.T @ average("mean", gradient, 0.05) @ right
            variance = average("variance", (left.T @ gradient @ right).square(), 0.01)
            matrix -= group["lr"] * (left @ (mean / (variance.sqrt() + 1e-12)).clamp(-3, 3) @ right.T)


def make_pairs(count, seed):
    """Reduced pictures, and the originals with each 2x2 block folded into 12 channels. Both are NHWC bytes."""
    painter, half = Painter(seed), SIDE // 2
    small, large = np.empty((count, half, half, 3), np.uint8), np.empty((count, half, half, 12), np.uint8)
    for index in range(count):
        picture = painter.picture()
        if turn := painter.random.integers(8):
            picture = picture.transpose(Image.Transpose(turn - 1))
        small[index] = picture.resize((half, half), painter.choose(REDUCTIONS))
        large[index] = np.asarray(picture).reshape(half, 2, half, 2, 3).transpose(0, 2, 4, 1, 3).reshape(half, half, 12)
    return small, large


def batches(small, large, seed):
    """Endless patches, each with the detail that its centre lacks."""
    random = np.random.default_rng(seed)
    limits = (len(small), SIDE // 2 - PATCH + 1, SIDE // 2 - PATCH + 1)
    while True:
        places = [np.s_[n, y : y + PATCH, x : x + PATCH] for n, y, x in random.integers(limits, size=(BATCH, 3))]
        centre = np.s_[:, MARGIN:-MARGIN, MARGIN:-MARGIN]
        patches = np.stack([small[place] for place in places])
        wanted = np.stack([large[place] for place in places])[centre]
        detail = np.subtract(wanted, patches[centre].repeat(4, axis=3), dtype=np.int16)
        yield tuple(torch.from_numpy(part).permute(0, 3, 1, 2) / 255 for part in (patches, detail))


def train(source, steps):
    network = Network()
    optimisers = [Soap(network.layers, lr=7e-3), torch.optim.Adam(network.slopes, lr=5e-3)]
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


def export(network):
    constants = {"pads": np.array([0, 0, MARGIN, MARGIN] * 2), "scales": np.float32([1, 1, 2, 2])}
    nodes = []

    def add(op_type, inputs, name, **attributes):
        nodes.append(helper.make_node(op_type, inputs, [name], name=name, **attributes))
        return name

    def constant(name, tensor):
        constants[name] = tensor.detach().numpy()
        return name

    x = add("Pad", ["picture", "pads"], "padded", mode="edge")
    for index, ((weights, bias), slope) in enumerate(itertools.zip_longest(network.convolutions(), network.slopes)):
        parameters = [constant(f"weights{index}", weights), constant(f"bias{index}", bias)]
        x = add("Conv", [x, *parameters], f"conv{index}", kernel_shape=[3, 3])
        if slope is not None:
            x = add("PRelu", [x, constant(f"slope{index}", slope[:, None, None])], f"prelu{index}")
    add("DepthToSpace", [x], "detail", blocksize=2, mode="CRD")
    nearest = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    add("Resize", ["picture", "", "scales"], "enlarged", **nearest)
    add("Add", ["detail", "enlarged"], "upscaled")
    graph = helper.make_graph(
        nodes,
        "upscale2x",
        [helper.make_tensor_value_info("picture", onnx.TensorProto.FLOAT, ["batch", 3, "height", "width"])],
        [helper.make_tensor_value_info("upscaled", onnx.TensorProto.FLOAT, ["batch", 3, "height2x", "width2x"])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    model.producer_name, model.doc_string = "pixelops", "Doubles the width and height of an RGB picture in 0..1."
    onnx.checker.check_model(model, full_check=True)
    return model


def main():
    parser = argparse.ArgumentParser(description="Train the built-in model upscale2x.")
    parser.add_argument("--steps", type=int, default=150_000)
    parser.add_argument("--pictures", type=int, default=6000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=MODEL)
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    torch.set_num_threads(1)  # the order of sums, and so the result, must not depend on the number of cores
    network = train(batches(*make_pairs(args.pictures, args.seed), args.seed), args.steps)
    onnx.save(export(network), args.output)


if __name__ == "__main__":
    main()
