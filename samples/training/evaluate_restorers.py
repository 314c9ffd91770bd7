"""Print the cards' tables: `denoise` and `dejpeg` against Pillow's filters, on photos that they never saw."""

import io
import sys

import numpy as np
from PIL import Image, ImageFilter
from skimage import data
from skimage.metrics import peak_signal_noise_ratio

import pixelops
from samples.training.damage import sensor_noise
from samples.training.pictures import to_picture

HELD_OUT = ("astronaut", "chelsea", "stereo_motorcycle", "coins", "immunohistochemistry", "page")
PILLOW_FILTERS = [
    *(ImageFilter.GaussianBlur(radius) for radius in (0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 1, 1.25, 1.5, 2)),
    *(ImageFilter.BoxBlur(radius) for radius in (0.25, 0.5, 1)),
    *(ImageFilter.MedianFilter(size) for size in (3, 5)),
    *(ImageFilter.BLUR, ImageFilter.SMOOTH, ImageFilter.SMOOTH_MORE),
]


def noisy(photo, deviation):
    return to_picture(np.asarray(photo) + np.random.default_rng(0).normal(0, deviation, np.shape(photo)))


def grainy(photo, deviation):
    """Specks of one and a half pixels, as demosaicing leaves them."""
    size = [round(side / 1.5) for side in photo.size]
    grain = np.random.default_rng(0).normal(0, deviation, (len(photo.getbands()), *size[::-1])).astype(np.float32)
    noise = np.dstack([Image.fromarray(plane).resize(photo.size, Image.Resampling.BILINEAR) for plane in grain])
    return to_picture(np.asarray(photo) + noise.reshape(np.shape(photo)))


def from_a_sensor(photo, quality):
    """Noise behind a Bayer mosaic, at about the strength of a phone indoors, and then JPEG."""
    pixels = np.asarray(photo.convert("RGB"), np.float32)
    side = max(photo.size) + max(photo.size) % 2
    square = np.pad(pixels, [(0, side - photo.height), (0, side - photo.width), (0, 0)])
    noise = sensor_noise(square, np.random.default_rng(0), shot=3e-3)[: photo.height, : photo.width]
    return compressed(to_picture(pixels + noise).convert(photo.mode), quality)


def compressed(photo, quality):
    file = io.BytesIO()
    photo.save(file, "JPEG", quality=quality)
    return Image.open(file)


def without_tables(photo, quality):
    return compressed(photo, quality).copy()


DAMAGES = {
    "denoise": [
        ("White noise of deviation {}", noisy, (5, 15, 25)),
        ("Grain of deviation {}", grainy, (8, 14, 24)),
        ("A sensor's noise, then JPEG {}", from_a_sensor, (95, 85)),
    ],
    "dejpeg": [
        ("Quality {}", compressed, (10, 30, 50, 75, 85, 90, 95, 100)),
        ("Quality {}, tables not known", without_tables, (10, 50, 90, 100)),
    ],
}


def held_out(name):
    """Some were JPEGs once. Three pixels off the top and left take their old blocks off any new grid."""
    pixels = getattr(data, name)()
    return Image.fromarray((pixels[0] if isinstance(pixels, tuple) else pixels)[3:, 3:])


def psnr(original, result):
    return peak_signal_noise_ratio(np.asarray(original), np.asarray(result))


def scores(restore, damage, level, name):
    """The PSNR of the damaged photo, of the Pillow filter that suits it best, and of `restore`."""
    photo = held_out(name)
    damaged = damage(photo, level)
    results = damaged, *map(damaged.filter, PILLOW_FILTERS), restore(damaged)
    before, *pillow, after = (psnr(photo, result) for result in results)
    return before, max(pillow), after


def main():
    for model in sys.argv[1:] or DAMAGES:
        restore = pixelops.Filter(model)
        print(f"\n| Damage | Damaged | Pillow's best | {model} | Gain | Least gain |\n" + "| --- " * 6 + "|")
        for title, damage, levels in DAMAGES[model]:
            for level in levels:
                table = np.array([scores(restore, damage, level, name) for name in HELD_OUT])
                means, gains = " | ".join(f"{mean:.2f}" for mean in table.mean(axis=0)), table[:, 2] - table[:, 1]
                print(f"| {title.format(level)} | {means} | {gains.mean():+.2f} | {gains.min():+.2f} |")
        print("Clean:", *(f"{name} {psnr(held_out(name), restore(held_out(name))):.1f}" for name in HELD_OUT))


if __name__ == "__main__":
    main()
