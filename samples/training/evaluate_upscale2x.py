"""Print the model card's table: `upscale2x` against Pillow's bicubic, on photos that it was not trained on."""

import numpy as np
from PIL import Image
from skimage import data
from skimage.metrics import peak_signal_noise_ratio

import pixelops
from samples.training.evaluate_restorers import HELD_OUT, compressed, held_out, psnr

REDUCTIONS = ("BICUBIC", "LANCZOS", "BOX")


def scores(upscale, name, reduction):
    """The PSNR of bicubic and of `upscale`, over all pixels and channels, on a photo that Pillow has halved."""
    pixels = getattr(data, name)()
    photo = Image.fromarray(pixels[0] if isinstance(pixels, tuple) else pixels)
    width, height = photo.width // 2, photo.height // 2
    photo = photo.crop((0, 0, 2 * width, 2 * height))
    small = photo.resize((width, height), Image.Resampling[reduction])
    results = small.resize(photo.size, Image.Resampling.BICUBIC), upscale(small)
    return [peak_signal_noise_ratio(np.asarray(photo), np.asarray(result)) for result in results]


def gains_on_a_jpeg(upscale, name, quality):
    """Over Lanczos, with the file's tables and without, for a photo that was halved by box and then compressed."""
    photo = held_out(name)
    photo = photo.crop((0, 0, photo.width // 2 * 2, photo.height // 2 * 2))
    small = compressed(photo.reduce(2), quality)
    lanczos = psnr(photo, small.resize(photo.size, Image.Resampling.LANCZOS))
    return [psnr(photo, upscale(given)) - lanczos for given in (small, small.copy())]


def main():
    upscale = pixelops.Filter("upscale2x")
    table = np.array([[scores(upscale, name, reduction) for reduction in REDUCTIONS] for name in HELD_OUT])
    print("| Photo | Bicubic | upscale2x | Gain | Gain, halved by Lanczos | Gain, halved by box |")
    print("| --- " * 6 + "|")
    for name, row in zip((*HELD_OUT, "Mean"), (*table, table.mean(axis=0)), strict=True):
        gains = " | ".join(f"{model - bicubic:+.2f}" for bicubic, model in row)
        print(f"| {name} | {row[0, 0]:.2f} | {row[0, 1]:.2f} | {gains} |")
    print("\n| Quality | Gain | Least gain | Gain of the plain network |\n" + "| --- " * 4 + "|")
    for quality in (20, 40, 75, 85, 95, 100):
        told, plain = np.transpose([gains_on_a_jpeg(upscale, name, quality) for name in HELD_OUT])
        print(f"| {quality} | {told.mean():+.2f} | {told.min():+.2f} | {plain.mean():+.2f} |")


if __name__ == "__main__":
    main()
