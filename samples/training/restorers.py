"""Train `denoise`, `dejpeg` or `upscale2x-jpeg` for a set time, on CUDA if there is any, and write it as ONNX.

pip install -e ".[train]"
python -m samples.training.restorers dejpeg [--seconds 600] [--resume FILE.onnx,...]
"""

import itertools
import os
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from pixelops.filters.recipes.quantization import steps_of
from samples.training import damage, networks
from samples.training.export import start
from samples.training.layers import DEVICE, Running, Writing, saved_matrices
from samples.training.pictures import SIDE, Painter, turned
from samples.training.soap import Soap

PATCH, BLOCK = 80, 8
FRESH, KEPT = (32, 1024) if DEVICE == "cuda" else (6, 16)  # pairs made for each step, and for how many steps they serve
WARM_UP = 200
QUALITIES = {(7, 50): 0.45, (50, 90): 0.35, (90, 101): 0.2}
REDUCTIONS = {Image.Resampling.BICUBIC: 0.4, Image.Resampling.BOX: 0.35, Image.Resampling.LANCZOS: 0.25}


def patch_of(picture, side, random):
    left, top = random.integers(SIDE - side + 1, size=2).tolist()
    patch = turned(picture.crop((left, top, left + side, top + side)), random)
    return patch.convert("L").convert("RGB") if random.random() < 0.1 else patch


def noisy_pair(picture, painter):
    side = int(PATCH / max(painter.random.uniform(-0.5, 1.8), 1))  # soft texture is no noise either
    clean = patch_of(picture, side, painter.random).resize((PATCH, PATCH), Image.Resampling.LANCZOS)
    return damage.noisy(clean, painter), clean


def jpeg_pair(picture, painter, scale=1):
    """A patch as a JPEG, its tables, and the patch as it was. Some are cropped or turned, which shifts the grid."""
    random, side = painter.random, PATCH + BLOCK
    halved = scale == 2 or random.random() < 0.25  # as sharp as pictures on the web are
    large = patch_of(picture, side * (1 + halved), random)
    small = large.resize((side, side), painter.choose(REDUCTIONS))
    file, told = damage.compressed(small, painter, QUALITIES), scale == 2 or random.random() < 0.7
    x, y = random.integers(BLOCK, size=2) * (random.random() < (0.1 if told else 0.3))
    box = np.array([x, y, x + PATCH, y + PATCH])
    clean = (large if scale == 2 else small).crop((box * scale).tolist())
    return file.crop(box.tolist()), steps_of(file.quantization if told else None).reshape(1, 1, -1), clean


class Job(NamedTuple):
    network: Callable
    pair: Callable  # gives the network's inputs and then its target, with channels last
    rate: float
    floor: float  # a squared error below this hardly counts
    description: str


JOBS = {
    "denoise": Job(networks.denoise, noisy_pair, 3.5e-3, 6e-5, "Removes noise from"),
    "dejpeg": Job(networks.dejpeg, jpeg_pair, 2e-3, 2e-5, "Removes JPEG artefacts from"),
    "upscale2x-jpeg": Job(
        networks.upscale2x_jpeg, lambda *args: jpeg_pair(*args, 2), 1.5e-3, 1e-4, "Doubles a JPEG, given as"
    ),
}


class Pairs(torch.utils.data.IterableDataset):
    """Endless batches. Synthetic pictures teach edges, and photos set how much to trust texture and colour."""

    def __init__(self, name, seed):
        self.name, self.seed = name, seed

    def __iter__(self):
        painter = Painter([self.seed, torch.utils.data.get_worker_info().id])
        pools = {make: [make() for _ in range(30)] for make in (painter.picture, painter.photo)}
        for make in itertools.cycle(pools):
            pools[make] = [*pools[make][-1000:], make()]
            pictures = [*itertools.chain(*pools.values())]
            pairs = [
                JOBS[self.name].pair(pictures[n], painter) for n in painter.random.integers(len(pictures), size=FRESH)
            ]
            yield [np.stack(parts) for parts in zip(*pairs, strict=True)]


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


def train(net, job, source, batch, deadline):
    """Each step draws its batch from the latest pairs, since a GPU uses them faster than they can be made."""
    first = map(torch.from_numpy, next(source))
    stores = [torch.zeros(KEPT * FRESH, *x.shape[1:], dtype=x.dtype, device=DEVICE) for x in first]
    chosen, rate = torch.zeros(batch, dtype=torch.long, device=DEVICE), torch.zeros((), device=DEVICE)

    def error():
        parts = (store[chosen].permute(0, 3, 1, 2) for store in stores)
        *given, wanted = (x / 255 if x.dtype == torch.uint8 else x for x in parts)
        # As in PSNR, each patch counts by its logarithm, so that harm to a good picture is not overlooked.
        return 10 * ((job.network(net, *given) - wanted).square().mean((1, 2, 3)) + job.floor).log10().mean()

    with torch.no_grad():
        error()  # makes the layers
    optimiser = Soap(net.layers.values(), lr=rate)

    def step():
        loss = error()
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        return loss.detach()

    steps, losses, began = repeated(step, optimiser), [], time.monotonic()
    for count, fresh in enumerate(source):
        if (left := deadline - time.monotonic()) <= 0:
            break
        for store, part in zip(stores, fresh, strict=True):
            store[count % KEPT * FRESH :][:FRESH].copy_(torch.from_numpy(part))
        chosen.random_(min(count + 1, KEPT) * FRESH)
        rate.fill_(job.rate * min((count + 1) / WARM_UP, left / (deadline - began)))
        losses.append(next(steps).clone())
        if count % 500 == 0:
            print(f"step {count}, {left:.0f} s to go: {-torch.stack(losses[-500:]).mean():.2f} dB", flush=True)


def main():
    workers = max(os.cpu_count() - 2, 1)
    args = start([*JOBS], seconds=600.0, batch=96 if DEVICE == "cuda" else 6, resume="", workers=workers)
    job, deadline = JOBS[args.name], time.monotonic() + args.seconds
    loader = torch.utils.data.DataLoader(Pairs(args.name, args.seed), None, num_workers=args.workers, collate_fn=list)
    source = iter(loader)
    if DEVICE == "cuda":
        torch.cuda.set_stream(torch.cuda.Stream())  # the default one cannot be recorded
    files = filter(None, args.resume.split(","))
    net = Running({name: matrix for file in files for name, matrix in saved_matrices(file).items()})
    train(net, job, source, args.batch, deadline)
    model, further = Writing(net), {} if args.name == "denoise" else {"quantization": ["batch", 128, 1, 1]}
    model.add("Identity", [job.network(model, "picture", *further)], "restored")
    model.save(args.name, f"{job.description} an RGB picture in 0..1.", args.output, **further)


if __name__ == "__main__":
    main()
