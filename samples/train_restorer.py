"""Train the built-in model `denoise` or `dejpeg` and write it as ONNX.

pip install -e ".[train]"
python samples/train_restorer.py denoise
"""

import io
import sys

import numpy as np
import torch
from PIL import Image
from training import Export, Network, batches, fold, start, train, turned
from training_pictures import SIDE, Painter, to_picture

BATCH = 8


def add_noise(picture, painter):
    """Gaussian noise. Some is the same in every channel, as in grey pictures, and some grows with the light."""
    random, pixels = painter.random, np.asarray(picture, float)
    deviation = random.uniform(0, 40) * (np.sqrt(pixels / 170 + 0.1) if random.random() < 0.2 else 1)
    grey = (pixels == pixels[..., :1]).all() or random.random() < 0.05
    return to_picture(pixels + deviation * random.standard_normal((SIDE, SIDE, 1 if grey else 3)))


def compress(picture, painter):
    """Low qualities, which have the most to repair, come most often."""
    quality = int(np.exp(painter.random.uniform(*np.log(painter.choose({(8, 45): 0.85, (45, 96): 0.15})))))
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=quality, subsampling=painter.choose({"4:2:0": 0.9, "4:4:4": 0.1}))
    return Image.open(file)


# The damage, the channels of each layer, the steps, and what the model does.
RECIPES = {
    "denoise": (add_noise, (12, 32, 32, 32, 12), 10_000, "Removes noise from an RGB picture in 0..1."),
    "dejpeg": (compress, (12, 32, 32, 32, 32, 32, 12), 32_000, "Removes JPEG artefacts from an RGB picture in 0..1."),
}


def make_pairs(damage, count, seed, photos=0):
    """Damaged pictures and their originals, folded: the network works at half size, where it sees twice as far."""
    painter = Painter(seed)
    damaged, clean = np.empty((2, count, SIDE // 2, SIDE // 2, 12), np.uint8)
    for index in range(count):
        picture = painter.photo() if photos and painter.random.random() < photos else painter.picture()
        picture = turned(picture, painter.random)
        if painter.random.random() < 0.1:
            picture = picture.convert("L").convert("RGB")
        damaged[index], clean[index] = fold(damage(picture, painter)), fold(picture)
    return damaged, clean


def transposed(layers):
    """The layers that do to a picture what `layers` do to its transpose, which keeps JPEG's grid in place."""
    *others, (weights, bias) = [(weights.transpose(2, 3), bias) for weights, bias in layers]
    order = torch.arange(12).reshape(3, 2, 2).transpose(1, 2).flatten()
    return [*others, (weights[order], bias[order])]


def export(network, both_ways):
    (weights, bias), *others = network.convolutions()
    # A 3x3 convolution of folded blocks is a 6x6 one of the picture, with a stride of 2.
    layers = [(torch.nn.functional.pixel_shuffle(weights, 2), bias), *others]
    model = Export()
    padded = model.padded(2 * len(layers))
    detail = model.detail(padded, layers, network.slopes, stride=2)
    if both_ways:
        other = model.detail(padded, transposed(layers), network.slopes, stride=2, prefix="transposed.")
        detail = model.add("Mean", [detail, other], "mean")
    model.add("Add", [detail, "picture"], "restored")
    return model


def main():
    name, *arguments = sys.argv[1:] or [""]
    if name not in RECIPES:
        sys.exit(__doc__)
    damage, channels, steps, description = RECIPES[name]
    args = start(name, steps, 2500, arguments)
    network = Network(channels)
    # Synthetic pictures teach edges. A shorter, slower round of mostly photos then sets how much to trust colour.
    for turn, (photos, share, pace) in enumerate([(0, 1, 1), (0.75, 0.35, 0.4)]):
        pairs = make_pairs(damage, args.pictures, args.seed + turn, photos)
        train(network, batches(*pairs, len(channels) - 1, BATCH, args.seed + turn), round(share * args.steps), pace)
    export(network, both_ways=name == "dejpeg").save(name, description, args.output)


if __name__ == "__main__":
    main()
