"""Print the model cards' tables: `denoise` and `dejpeg` against Pillow's filters, on photos that they never saw."""

import io

import numpy as np
from PIL import Image, ImageFilter
from skimage import data
from skimage.metrics import peak_signal_noise_ratio

import pixelops

HELD_OUT = ("astronaut", "chelsea", "stereo_motorcycle", "coins", "immunohistochemistry", "page")
PILLOW_FILTERS = [
    *(ImageFilter.GaussianBlur(radius) for radius in (0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 1, 1.25, 1.5, 2)),
    *(ImageFilter.BoxBlur(radius) for radius in (0.25, 0.5, 1)),
    *(ImageFilter.MedianFilter(size) for size in (3, 5)),
    *(ImageFilter.BLUR, ImageFilter.SMOOTH, ImageFilter.SMOOTH_MORE),
]


def noisy(photo, deviation):
    pixels = np.asarray(photo) + np.random.default_rng(0).normal(0, deviation, np.shape(photo))
    return Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))


def compressed(photo, quality):
    file = io.BytesIO()
    photo.save(file, "JPEG", quality=quality)
    return Image.open(file)


DAMAGES = {
    "denoise": (noisy, "Deviation", (5, 10, 15, 25, 35)),
    "dejpeg": (compressed, "Quality", (10, 20, 30, 50, 75, 85, 90, 95)),
}


def scores(restore, damage, level, name, cut=0):
    """The PSNR of the damaged photo, of the Pillow filter that suits it best, and of `restore`.

    Some originals were JPEGs once. A `cut` off their top and left takes those old blocks off the new grid.
    """
    pixels = getattr(data, name)()
    pixels = (pixels[0] if isinstance(pixels, tuple) else pixels)[cut:, cut:]
    damaged = damage(Image.fromarray(pixels), level)
    results = damaged, *map(damaged.filter, PILLOW_FILTERS), restore(damaged)
    before, *pillow, after = (peak_signal_noise_ratio(pixels, np.asarray(result)) for result in results)
    return before, max(pillow), after


def main():
    for model, (damage, title, levels) in DAMAGES.items():
        restore = pixelops.Filter(model)
        for cut in (0, 3) if model == "dejpeg" else (0,):
            print(f"\n| {title} | Damaged | Pillow's best | {model} | Gain | Least gain |\n" + "| --- " * 6 + "|")
            for level in levels:
                table = np.array([scores(restore, damage, level, name, cut) for name in HELD_OUT])
                means, gains = " | ".join(f"{mean:.2f}" for mean in table.mean(axis=0)), table[:, 2] - table[:, 1]
                print(f"| {level} | {means} | {gains.mean():+.2f} | {gains.min():+.2f} |")


if __name__ == "__main__":
    main()
