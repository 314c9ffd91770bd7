"""Pictures to train on: public-domain and CC0 photos from scikit-image, and synthetic ones."""

import string

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from skimage import data

SIDE = 192
SUPERSAMPLING = 3
# How often each photo is drawn, relative to the others. Scenes with objects in them teach the most.
PHOTOS = {
    "coffee": 8,
    "camera": 6,
    "rocket": 5,
    "grass": 1.5,
    "gravel": 1.5,
    "brick": 1,
    "hubble_deep_field": 1,
    "retina": 0.5,
}
TEXTURES = ("grass", "gravel", "brick", "coffee")


class Painter:
    """Makes an endless, seeded supply of SIDE x SIDE RGB pictures."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.photos = {name: Image.fromarray(getattr(data, name)()).convert("RGB") for name in PHOTOS}

    def picture(self):
        kind = self.choose({self.photo: 0.45, self.collage: 0.1, self.dead_leaves: 0.35, self.graphics: 0.1})
        return kind()

    def choose(self, weights):
        """One key of `weights`, with a chance in proportion to its value."""
        chances = np.array(list(weights.values()), float)
        return list(weights)[self.random.choice(len(weights), p=chances / chances.sum())]

    def crop(self, name):
        """A square of a photo, often reduced, which sharpens it and hides its compression."""
        photo = self.photos[name]
        side = SIDE if self.random.random() < 0.4 else int(self.random.uniform(SIDE, min(2.2 * SIDE, *photo.size)))
        left, top = (int(self.random.integers(extent - side + 1)) for extent in photo.size)
        return photo.crop((left, top, left + side, top + side)).resize((SIDE, SIDE), Image.Resampling.LANCZOS)

    def photo(self):
        """A crop with its tones and colours changed, so that a few photos stand for many."""
        pixels = np.asarray(self.crop(self.choose(PHOTOS))) / 255
        if self.random.random() < 0.25:
            pixels = 1 - pixels
        pixels = pixels[..., self.random.permutation(3)] ** np.exp(self.random.normal(0, 0.25))
        if self.random.random() < 0.6:
            grey = pixels.mean(axis=2, keepdims=True)
            pixels = grey + (pixels - grey) * self.random.uniform(0, 1.2)
            pixels = pixels * self.random.uniform(0.75, 1.15, 3) + self.random.uniform(-0.08, 0.08, 3)
        return to_picture(pixels * 255)

    def collage(self):
        """One photo seen through holes in another: textures that meet at sharp outlines."""
        mask = self.scatter(self.random.integers(0, 2, (60, 4)) * 255, smallest=8).getchannel(0)
        return Image.composite(self.photo(), self.photo(), mask)

    def dead_leaves(self):
        """Overlapping textured shapes whose sizes follow a power law, as objects in photos do."""
        count = 2500
        colours = self.random.permutation(np.asarray(self.photo()).reshape(-1, 3))[:count]
        colours = colours + self.random.normal(0, self.random.uniform(5, 50), (count, 1))
        colours = colours + self.random.normal(0, self.random.uniform(0, 5) ** 2, (count, 3))
        roughness = 255 * self.random.random((count, 1)) ** 3
        leaves = self.scatter(np.hstack([colours, roughness]), smallest=self.random.uniform(2, 10))
        leaves = leaves.filter(ImageFilter.GaussianBlur(max(self.random.uniform(-0.4, 0.7), 0)))
        leaves = np.asarray(leaves, float)
        texture = np.asarray(self.crop(self.random.choice(TEXTURES)).convert("L"), float)[..., None]
        pixels = leaves[..., :3] + (texture - texture.mean()) * leaves[..., 3:] / 255 * self.random.random()
        return to_picture(pixels + self.random.normal(0, self.random.uniform(0, 1.5), (SIDE, SIDE, 1)))

    def scatter(self, colours, smallest):
        """One shape in each of the four-channel `colours`, the later ones on top."""
        side, count = SIDE * SUPERSAMPLING, len(colours)
        canvas = Image.new("CMYK", (side, side))  # four channels with no alpha, which resizing would multiply in
        draw = ImageDraw.Draw(canvas)
        radii = np.minimum(smallest * SUPERSAMPLING / np.sqrt(self.random.uniform(1e-4, 1, count)), side / 2)
        centres = self.random.uniform(0, side, (count, 2))
        corners = centres[:, None] + radii[:, None, None] * self.random.normal(0, 1.2, (count, 3, 2))
        shapes = self.random.choice(5, count, p=self.random.dirichlet([2, 2, 0.7, 1, 0.3]))
        for colour, radius, centre, points, shape in zip(colours, radii, centres, corners, shapes, strict=True):
            fill = tuple(int(value) for value in colour.clip(0, 255))
            reach = radius * self.random.uniform(0.4, 1.3, 2)
            box, width = [*(centre - reach), *(centre + reach)], int(self.random.integers(2, 12))
            if shape == 0:
                draw.ellipse(box, fill)
            elif shape == 1:
                draw.polygon(points.ravel().tolist(), fill)
            elif shape == 2:
                draw.rectangle(box, fill)
            elif shape == 3:
                draw.line((centre + 2 * (points[:2] - centre)).ravel().tolist(), fill, width)
            else:
                draw.ellipse(box, outline=fill, width=width)
        return canvas.resize((SIDE, SIDE), self.choose({Image.Resampling.LANCZOS: 2, Image.Resampling.BICUBIC: 1}))

    def graphics(self):
        """Flat colours and text, as in games and on screens."""
        colours = self.random.uniform(-40, 295, (60, 4))
        shapes = to_picture(np.asarray(self.scatter(colours, smallest=12))[..., :3])
        canvas = shapes if self.random.random() < 0.6 else Image.new("RGB", shapes.size, shapes.getpixel((99, 99)))
        draw = ImageDraw.Draw(canvas)
        for _ in range(self.random.integers(3, 14)):
            text = "".join(self.random.choice(list(string.ascii_letters + string.digits + " " * 9), 24))
            font = ImageFont.load_default(int(self.random.integers(12, 44)))
            colour = self.choose({"black": 1, "white": 1, tuple(self.random.integers(0, 256, 3).tolist()): 1})
            draw.text(tuple(self.random.uniform(-20, SIDE - 20, 2)), text, colour, font)
        return canvas


def to_picture(pixels):
    return Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))


def turned(picture, random):
    turn = random.integers(8)
    return picture.transpose(Image.Transpose(turn - 1)) if turn else picture
