"""Train the built-in model `denoise` and write it as ONNX.

pip install -e ".[train]"
python samples/train_restorer.py
"""

import numpy as np
import torch
from training import Export, Network, batches, fold, start, train, turned
from training_pictures import SIDE, Painter, to_picture

BATCH = 8
CHANNELS = (12, 32, 32, 32, 12)


def add_noise(picture, painter):
    """Gaussian noise. Some is the same in every channel, as in grey pictures, and some grows with the light."""
    random, pixels = painter.random, np.asarray(picture, float)
    deviation = random.uniform(0, 40) * (np.sqrt(pixels / 170 + 0.1) if random.random() < 0.2 else 1)
    grey = (pixels == pixels[..., :1]).all() or random.random() < 0.05
    return to_picture(pixels + deviation * random.standard_normal((SIDE, SIDE, 1 if grey else 3)))


def make_pairs(count, seed, photos=0):
    """Damaged pictures and their originals, folded: the network works at half size, where it sees twice as far."""
    painter = Painter(seed)
    damaged, clean = np.empty((2, count, SIDE // 2, SIDE // 2, 12), np.uint8)
    for index in range(count):
        picture = painter.photo() if photos and painter.random.random() < photos else painter.picture()
        picture = turned(picture, painter.random)
        if painter.random.random() < 0.1:
            picture = picture.convert("L").convert("RGB")
        damaged[index], clean[index] = fold(add_noise(picture, painter)), fold(picture)
    return damaged, clean


def export(network):
    (weights, bias), *others = network.convolutions()
    # A 3x3 convolution of folded blocks is a 6x6 one of the picture, with a stride of 2.
    layers = [(torch.nn.functional.pixel_shuffle(weights, 2), bias), *others]
    model = Export()
    padded = model.padded(2 * len(layers))
    detail = model.detail(padded, layers, network.slopes, stride=2)
    model.add("Add", [detail, "picture"], "restored")
    return model


def main():
    args = start("denoise", steps=10_000, pictures=2500)
    network = Network(CHANNELS)
    # Synthetic pictures teach edges. A shorter, slower round of mostly photos then sets how much to trust colour.
    for turn, (photos, share, pace) in enumerate([(0, 1, 1), (0.75, 0.35, 0.4)]):
        pairs = make_pairs(args.pictures, args.seed + turn, photos)
        train(network, batches(*pairs, len(CHANNELS) - 1, BATCH, args.seed + turn), round(share * args.steps), pace)
    export(network).save("denoise", "Removes noise from an RGB picture in 0..1.", args.output)


if __name__ == "__main__":
    main()
