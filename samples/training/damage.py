"""What cameras and JPEG do to pictures. Each function takes a square RGB image and a `Painter`, for its dice."""

import io

import numpy as np
from PIL import Image
from scipy import ndimage

from samples.training.pictures import to_picture

FREQUENCY = np.add.outer(range(8), range(8)).ravel()
TO_RGB = np.float32([[1, 0, 1.402], [1, -0.344, -0.714], [1, 1.772, 0]])  # from luma and two of chroma


def log_uniform(random, low, high):
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def compressed(picture, painter, qualities):
    """As a JPEG. Some have tables of other shapes than libjpeg's, as cameras and editors write."""
    random, file = painter.random, io.BytesIO()
    settings = {"quality": int(log_uniform(random, *painter.choose(qualities)))}
    if random.random() < 0.25:
        first = max(200 - 2 * settings["quality"], 5000 / settings["quality"] * (settings["quality"] < 50)) / 8
        slopes = 1 + FREQUENCY * random.uniform(0.05, 0.7, (2, 1))
        steps = first * slopes * [[1], [random.uniform(1, 2)]] * random.uniform(0.85, 1.15, (2, 64))
        settings = {"qtables": steps.round().clip(1, 255).astype(int).tolist()}
    picture.save(file, "JPEG", subsampling=painter.choose({"4:2:0": 0.7, "4:2:2": 0.1, "4:4:4": 0.2}), **settings)
    return Image.open(file)


def white_noise(pixels, random):
    """Independent from pixel to pixel. Some grows with the light."""
    deviation = random.uniform(0, 40) * (np.sqrt(pixels / 170 + 0.1) if random.random() < 0.2 else 1)
    return deviation * random.standard_normal(pixels.shape, np.float32)


def _specks(side, size, random, count):
    """Planes of noise whose specks are `size` pixels wide, with a deviation of 1."""
    kernel = (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC)[random.integers(2)]
    grain = random.standard_normal((count, *[max(round(side / size), 2)] * 2), np.float32)
    planes = np.dstack([Image.fromarray(plane).resize((side, side), kernel) for plane in grain])
    return planes / planes.std()


def grain(pixels, random):
    """Specks wider than a pixel, as on film or after resizing."""
    noise = _specks(len(pixels), log_uniform(random, 1.05, 2.6), random, 3)
    grey = 0.7 * random.random() ** 3
    return log_uniform(random, 2.5, 24) * (noise * (1 - grey) ** 0.5 + noise.sum(2, keepdims=True) * (grey / 3) ** 0.5)


def blotches(pixels, random):
    """What a camera's own denoiser leaves: fine grain in luma, and wide stains of colour."""
    luma = _specks(len(pixels), random.uniform(1, 1.8), random, 1) * log_uniform(random, 1.5, 14)
    chroma = _specks(len(pixels), log_uniform(random, 2, 8), random, 2) * log_uniform(random, 1, 8)
    return np.dstack([luma, chroma]) @ TO_RGB.T


def sensor_noise(pixels, random, shot=None):
    """Shot and read noise behind a Bayer mosaic, through demosaicing, a colour matrix and the tone curve."""
    light, shot = (pixels / 255) ** 2.2, shot or log_uniform(random, 2e-4, 1.2e-2)
    deviation = np.sqrt(light * shot + (shot * random.uniform(0.3, 2)) ** 2) * np.float32([1.4, 1, 1.3])
    sites = np.eye(3, dtype=np.float32)[np.tile([[0, 1], [1, 2]], (len(pixels) // 2,) * 2)]
    raw = (deviation * sites).sum(2) * random.standard_normal(pixels.shape[:2], np.float32)
    green = ndimage.convolve(raw * sites[..., 1], np.float32([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4, mode="mirror")
    guide = green * random.integers(2)  # better methods interpolate each colour's difference from green
    tent = np.float32(np.outer([1, 2, 1], [1, 2, 1]) / 4)
    red, blue = (guide + ndimage.convolve((raw - guide) * sites[..., n], tent, mode="mirror") for n in (0, 2))
    noise = np.dstack([red, green, blue])
    noise += (noise - noise.mean(2, keepdims=True)) * random.uniform(0, 0.7)
    return (light + noise).clip(0) ** (1 / 2.2) * 255 - pixels


def noisy(picture, painter):
    """Some pictures stay clean, JPEGs among them, or the model would take JPEG's marks as a sign of noise."""
    random, pixels = painter.random, np.asarray(picture, np.float32)
    kind = painter.choose({None: 0.24, white_noise: 0.33, grain: 0.18, sensor_noise: 0.17, blotches: 0.08})
    if kind is None:
        return compressed(picture, painter, {(70, 98): 1}) if random.random() < 0.6 else picture
    noise = kind(pixels, random)
    grey = (pixels == pixels[..., :1]).all() and random.random() < 0.6
    picture = to_picture(pixels + (noise[..., 1:2] if grey or random.random() < 0.03 else noise))
    return (
        compressed(picture, painter, {(70, 98): 1})
        if random.random() < (0.15 if kind is white_noise else 0.55)
        else picture
    )
