"""Train the built-in model `dejpeg` for a set time, on CUDA if there is any, and write it as ONNX.

pip install -e ".[train]"
python samples/train_dejpeg.py [--seconds 600] [--resume dejpeg.onnx]
"""

import io
import itertools
import os
import time

import numpy as np
import onnx
import torch
from onnx import TensorProto, numpy_helper
from PIL import Image
from scipy import fft
from torch.nn import functional
from training import Export, Soap, start, turned
from training_pictures import SIDE, Painter

PATCH, BLOCK = 80, 8
LUMA = (0.299, 0.587, 0.114)
DEVICE = "cuda" if torch.cuda.device_count() else "cpu"
RATE, WARM_UP = 3e-3, 200


def restore(net, picture):
    """A U-Net at a half, a quarter and an eighth of the picture's size. `net` runs it or writes it down."""

    def layer(name, x, channels, size, stride=1):
        return net.op("Relu", net.conv(name, x, channels, size, stride))

    def block(name, x, channels, sizes=(3, 3)):
        inner = layer(f"{name}.first", x, channels, sizes[0])
        return net.op("Add", x, net.conv(f"{name}.second", inner, channels, sizes[1]))

    def enlarged(name, x, channels, factor=2):
        return net.unfold(net.conv(name, x, channels * factor**2, 1), factor)

    centred = net.op("Mul", net.op("Add", picture, net.fixed(-128 / 255)), net.fixed(255 / 64))
    half = block("half", net.conv("head", centred, 32, 6, 2), 32)
    quarter = block("quarter", net.conv("to_quarter", half, 48, 2, 2), 48)
    # Which of a block's cosines are zero tells how hard it was compressed, if the picture is still on JPEG's grid.
    cosines = net.op("Tanh", net.op("Abs", net.cosines(picture)))
    eighth = net.op("Add", net.conv("to_eighth", quarter, 64, 2, 2), net.conv("from_cosines", cosines, 64, 1))
    eighth = block("eighth.wide", block("eighth", eighth, 64, (1, 1)), 64, (3, 1))
    quarter = block("quarter.back", net.op("Add", quarter, enlarged("from_eighth", eighth, 48)), 48, (3, 1))
    half = net.op("Add", half, enlarged("from_quarter", block("quarter.last", quarter, 48), 32))
    half = block("half.last", block("half.back", half, 32), 32)
    detail = net.op("Mul", net.unfold(net.conv("tail", half, 12, 3), 2), net.fixed(1 / 16))
    return net.op("Mul", detail, net.op("Sigmoid", enlarged("strength", eighth, 1, BLOCK)))


def cosine_kernels():
    """The grey weights, and JPEG's 64 cosines in units of 4 grey levels."""
    basis = fft.dct(np.eye(BLOCK), norm="ortho", axis=0)
    return np.reshape(LUMA, (1, 3, 1, 1)), np.kron(basis, basis).reshape(-1, 1, BLOCK, BLOCK) * 255 / 4


def first_matrix(name, outputs, size, inputs):
    gain = 0.05 if name.endswith(("tail", ".second")) else 0.7  # what is added to something starts small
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
    """Runs `restore` in torch, and makes each layer on first use: a matrix whose last column is the bias."""

    def __init__(self, layers):
        self.layers = {name: matrix.to(DEVICE).requires_grad_() for name, matrix in layers.items()}
        self.grey, self.basis = (torch.tensor(kernel).float().to(DEVICE) for kernel in cosine_kernels())

    def op(self, op_type, *inputs):
        return getattr(torch, op_type.lower())(*inputs)

    def fixed(self, value):
        return value

    def cosines(self, x):
        return functional.conv2d((x * self.grey).sum(1, keepdim=True), self.basis, stride=BLOCK)

    def unfold(self, x, factor):
        return functional.pixel_shuffle(x, factor)

    def parameters(self, name, size):
        matrix = self.layers[name]
        return matrix[:, :-1].reshape(len(matrix), size, size, -1).permute(0, 3, 1, 2), matrix[:, -1] * 0.1

    def conv(self, name, x, channels, size, stride=1):
        if name not in self.layers:
            self.layers[name] = first_matrix(name, channels, size, x.shape[1]).to(DEVICE).requires_grad_()
        weights, bias = (part.bfloat16() for part in self.parameters(name, size))
        x = x.to(torch.bfloat16, memory_format=torch.channels_last)
        return functional.conv2d(x, weights, bias, stride, (size - stride) // 2)


class Writing(Export):
    """Writes `restore` down as ONNX, with the trained weights in float16 to halve the file."""

    def __init__(self, trained):
        super().__init__()
        self.trained = trained

    def op(self, op_type, *inputs, **attributes):
        return self.add(op_type, inputs, f"{op_type.lower()}{len(self.nodes)}", **attributes)

    def fixed(self, value):
        return self.constant(f"constant{len(self.constants)}", np.float32(value))

    def cosines(self, x):
        grey, basis = map(self.fixed, cosine_kernels())
        return self.op("Conv", self.op("Conv", x, grey), basis, strides=[BLOCK] * 2)

    def unfold(self, x, factor):
        return self.op("DepthToSpace", x, blocksize=factor, mode="CRD")

    def conv(self, name, x, channels, size, stride=1):
        parameters = (
            self.op("Cast", self.constant(f"{name}.{kind}", values.detach().half().cpu()), to=TensorProto.FLOAT)
            for kind, values in zip(("weights", "bias"), self.trained.parameters(name, size), strict=True)
        )
        return self.add("Conv", [x, *parameters], name, strides=[stride] * 2, pads=[(size - stride) // 2] * 4)


def make_pair(picture, painter):
    """A patch as a JPEG and as it was. Some are cropped after compression, which shifts the grid."""
    random, side = painter.random, PATCH + BLOCK
    left, top = random.integers(SIDE - side + 1, size=2)
    clean = turned(picture.crop((left, top, left + side, top + side)), random)
    if random.random() < 0.12:
        clean = clean.convert("L").convert("RGB")
    quality = int(np.exp(random.uniform(*np.log(painter.choose({(7, 50): 0.7, (50, 99): 0.3})))))
    file = io.BytesIO()
    clean.save(file, "JPEG", quality=quality, subsampling=painter.choose({"4:2:0": 0.9, "4:4:4": 0.1}))
    x, y = random.integers(BLOCK, size=2) * (random.random() < 0.2)
    return np.stack([Image.open(file), clean])[:, y : y + PATCH, x : x + PATCH]


class Pairs(torch.utils.data.IterableDataset):
    """Endless batches. Synthetic pictures teach edges, and photos set how much to trust texture and colour."""

    def __init__(self, batch, seed):
        self.batch, self.seed = batch, seed

    def __iter__(self):
        painter = Painter([self.seed, torch.utils.data.get_worker_info().id])
        pools = {make: [make() for _ in range(60)] for make in (painter.picture, painter.photo)}
        while True:
            for make, pool in pools.items():
                pool[:] = *pool[-1000:], make()
            pictures = [*itertools.chain(*pools.values())]
            chosen = painter.random.integers(len(pictures), size=self.batch)
            yield np.stack([make_pair(pictures[number], painter) for number in chosen], axis=1)


def repeated(step, optimiser):
    """Takes a step for each result. A GPU replays a recording, since Python cannot issue such small work in time."""
    while DEVICE == "cpu":
        yield step()
    for _ in range(3):  # the libraries set themselves up, which cannot be recorded
        yield step()
    optimiser.count = 20  # so that the recorded step finds no bases, which would wait for the GPU
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=torch.cuda.current_stream()):
        loss = step()
    for count in itertools.count(1):
        graph.replay()
        if count in (10, 30, 100) or count % 300 == 0:
            optimiser.find_bases()
        yield loss


def train(net, source, batch, deadline):
    pairs = torch.zeros(2, batch, PATCH, PATCH, 3, dtype=torch.uint8, device=DEVICE)
    rate = torch.zeros((), device=DEVICE)
    with torch.no_grad():
        restore(net, torch.zeros(batch, 3, PATCH, PATCH, device=DEVICE))
    optimiser = Soap(net.layers.values(), lr=rate)

    def step():
        damaged, clean = pairs.permute(0, 1, 4, 2, 3) / 255
        lost = clean - damaged
        # Each patch's error counts against its own damage, so that harm to a good JPEG is not overlooked.
        after, before = (error.square().mean((1, 2, 3)) + 6e-5 for error in (restore(net, damaged) - lost, lost))
        loss = (after / before).mean()
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        return loss.detach()

    steps, losses, began = repeated(step, optimiser), [], time.monotonic()
    for count, given in enumerate(source, 1):
        if (left := deadline - time.monotonic()) <= 0:
            break
        pairs.copy_(torch.from_numpy(given))
        rate.fill_(RATE * min(count / WARM_UP, left / (deadline - began)))
        losses.append(next(steps).clone())
        if count % 250 == 0:
            print(f"step {count}, {left:.0f} s to go: {torch.stack(losses[-250:]).mean():.1%} of the error is left")


def main():
    args = start("dejpeg", seconds=600.0, batch=64 if DEVICE == "cuda" else 6, resume="")
    deadline, workers = time.monotonic() + args.seconds, max(os.cpu_count() - 2, 1)
    pairs = Pairs(args.batch, args.seed)
    source = iter(torch.utils.data.DataLoader(pairs, None, num_workers=workers, collate_fn=np.asarray))
    if DEVICE == "cuda":
        torch.cuda.set_stream(torch.cuda.Stream())  # the default one cannot be recorded
    net = Running(saved_matrices(args.resume) if args.resume else {})
    train(net, source, args.batch, deadline)
    model = Writing(net)
    model.add("Add", [restore(model, "picture"), "picture"], "restored")
    model.save("dejpeg", "Removes JPEG artefacts from an RGB picture in 0..1.", args.output)


if __name__ == "__main__":
    main()
