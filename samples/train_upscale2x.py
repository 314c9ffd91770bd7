"""Train the built-in model `upscale2x` and write it as ONNX.

pip install -e ".[train]"
python samples/train_upscale2x.py
"""

import numpy as np
from PIL import Image
from training import Export, Network, batches, fold, start, train, turned
from training_pictures import SIDE, Painter

CHANNELS = (3, 16, 16, 16, 12)
MARGIN = len(CHANNELS) - 1  # each unpadded 3x3 convolution eats one pixel a side
BATCH = 16
REDUCTIONS = {Image.Resampling.BICUBIC: 0.8, Image.Resampling.BOX: 0.1, Image.Resampling.LANCZOS: 0.1}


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
    detail = model.detail(model.padded(MARGIN), network.convolutions(), network.slopes)
    nearest = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    scales = model.constant("scales", np.float32([1, 1, 2, 2]))
    model.add("Add", [detail, model.add("Resize", ["picture", "", scales], "enlarged", **nearest)], "upscaled")
    return model


def main():
    args = start("upscale2x", steps=150_000, pictures=6000)
    source = batches(*make_pairs(args.pictures, args.seed), MARGIN, BATCH, args.seed)
    model = export(train(Network(CHANNELS), source, args.steps))
    model.save("upscale2x", "Doubles the width and height of an RGB picture in 0..1.", args.output)


if __name__ == "__main__":
    main()
