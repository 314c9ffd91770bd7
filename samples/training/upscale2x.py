"""Train the built-in model `upscale2x` and write it as ONNX.

pip install -e ".[train]"
python -m samples.training.upscale2x
"""

import itertools

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from samples.training.export import Export, start
from samples.training.pictures import SIDE, Painter, turned
from samples.training.soap import Soap

PATCH = 40
CHANNELS = (3, 16, 16, 16, 12)
MARGIN = len(CHANNELS) - 1  # each unpadded 3x3 convolution eats one pixel a side
BATCH = 16
REDUCTIONS = {Image.Resampling.BICUBIC: 0.8, Image.Resampling.BOX: 0.1, Image.Resampling.LANCZOS: 0.1}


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


def train(network, source, steps):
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


def make_pairs(count, seed):
    """Reduced pictures, and the originals folded. Both are NHWC bytes."""
    painter, half = Painter(seed), SIDE // 2
    small, large = np.empty((count, half, half, 3), np.uint8), np.empty((count, half, half, 12), np.uint8)
    for index in range(count):
        picture = turned(painter.picture(), painter.random)
        small[index], large[index] = picture.resize((half, half), painter.choose(REDUCTIONS)), fold(picture)
    return small, large


def export(network):
    """The network predicts what nearest-neighbour enlargement lacks."""
    model = Export()
    x = model.add("Pad", ["picture", model.constant("pads", [0, 0, MARGIN, MARGIN] * 2)], "padded", mode="edge")
    for index, ((weights, bias), slope) in enumerate(itertools.zip_longest(network.convolutions(), network.slopes)):
        layer = f"layer{index}"
        parameters = (
            model.constant(f"{layer}.weights", weights.detach()),
            model.constant(f"{layer}.bias", bias.detach()),
        )
        x = model.add("Conv", [x, *parameters], layer)
        if slope is not None:
            x = model.add(
                "PRelu", [x, model.constant(f"{layer}.slope", slope.detach()[:, None, None])], f"{layer}.prelu"
            )
    detail = model.add("DepthToSpace", [x], "detail", blocksize=2, mode="CRD")
    model.add("Add", [detail, model.doubled("picture")], "upscaled")
    return model


def main():
    args = start(["upscale2x"], steps=150_000, pictures=6000)
    source = batches(*make_pairs(args.pictures, args.seed), MARGIN, BATCH, args.seed)
    model = export(train(Network(CHANNELS), source, args.steps))
    model.save("upscale2x", "Doubles the width and height of an RGB picture in 0..1.", args.output)


if __name__ == "__main__":
    main()
