"""Draws the pictures of docs/choosing-a-model.md: python -m samples.before_and_after

It downloads the models that it shows. The photos are scikit-image's, and the drawings are made here.
"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from skimage import data

from pixelops import Filter
from samples.training.evaluate_restorers import compressed, from_a_sensor

FOLDER = Path(__file__).parents[1] / "docs/choosing"
LABEL = 22
# The left half of a sprite: a flask.
FLASK = """........ .....kkk .....ktt .....kkk ......kw ......kw .....kww ....kwww
    ...kwwww ..krrrrr .krrwrrr .krrrrrr .krrrrwr ..krrrrr ...kkkkk ........"""
PALETTE = {".": (207, 232, 255), "k": (48, 32, 32), "r": (60, 150, 110), "w": (250, 250, 255), "t": (200, 150, 90)}
NEAREST, LANCZOS = Image.Resampling.NEAREST, Image.Resampling.LANCZOS


def on_squares(picture):
    y, x = np.indices(picture.size[::-1]) // 10
    squares = Image.fromarray(np.uint8(215 + 40 * ((x + y) % 2))).convert("RGBA")
    return Image.alpha_composite(squares, picture.convert("RGBA"))


def save(name, panels, zoom=1):
    """The panels side by side, each under its label."""
    width, height = (side * zoom for side in next(iter(panels.values())).size)
    sheet = Image.new("RGB", ((width + 4) * len(panels) - 4, height + LABEL), "white")
    for number, (label, panel) in enumerate(panels.items()):
        left = number * (width + 4)
        sheet.paste(on_squares(panel.resize((width, height), NEAREST)), (left, LABEL))
        ImageDraw.Draw(sheet).text((left + 2, 2), label, "black", ImageFont.load_default(15))
    sheet.save(FOLDER / name, quality=90, subsampling=0, optimize=True)


def results(picture, *names, **options):
    return {name: Filter(name, **options)(picture) for name in names}


def enlarged(picture, factor, *names):
    return {"Lanczos": picture.resize((picture.width * factor, picture.height * factor), LANCZOS)} | results(
        picture, *names, scale=factor
    )


def drawing(side, background):
    """A cat with outlines and flat colours."""
    canvas = Image.new("RGBA", (800, 800), background)
    draw = ImageDraw.Draw(canvas)
    for ear in [(130, 330), (150, 70), (350, 200)], [(670, 330), (650, 70), (450, 200)]:
        draw.polygon(ear, "#f2a65a", "#302020", 14)
    draw.ellipse((100, 170, 700, 680), "#f2a65a", "#302020", 14)
    for x, way in (280, -1), (520, 1):
        draw.ellipse((x - 65, 320, x + 65, 460), "#b8e986", "#302020", 12)
        draw.ellipse((x - 20, 335, x + 20, 445), "#302020")
        draw.arc((400 + 50 * way - 50, 490, 400 + 50 * way + 50, 590), 0, 180, "#302020", 11)
        for slant in -45, 15, 75:
            draw.line((x + 10 * way, 530 + slant // 4, x + 250 * way, 520 + slant), "#302020", 9)
    draw.polygon([(365, 485), (435, 485), (400, 535)], "#e0607e", "#302020", 8)
    return canvas.resize((side, side), LANCZOS)


def main():
    FOLDER.mkdir(exist_ok=True)
    astronaut, cat = Image.fromarray(data.astronaut()), Image.fromarray(data.chelsea())
    eye = cat.crop((120, 60, 248, 188))
    save("photo.jpg", enlarged(eye.reduce(2), 4, "upscale2x", "photo4x-fast", "photo4x"))
    cartoon = compressed(drawing(64, "#cfe8ff").convert("RGB"), 80)
    save("drawing.jpg", enlarged(cartoon, 4, "anime2x", "anime4x-fast", "anime4x"))
    logo = drawing(64, (0, 0, 0, 0))
    resampled = Filter("anime4x-fast", alpha="resample")(logo)
    save("alpha.jpg", {"--alpha resample": resampled, **results(logo, "anime4x-fast")})
    sprite = Image.fromarray(np.uint8([[PALETTE[key] for key in half + half[::-1]] for half in FLASK.split()]))
    twice = {"pixel-art, twice": Filter(["pixel-art"] * 2)(sprite)}
    save(
        "sprite.png",
        {"Nearest neighbour": sprite.resize((64, 64), NEAREST)} | results(sprite, "pixel-art") | twice,
        4,
    )

    face = astronaut.crop((160, 56, 288, 184))
    noisy, blocky = from_a_sensor(face, 90), compressed(face, 15)
    save(
        "repair.jpg",
        {"A sensor's noise": noisy} | results(noisy, "denoise") | {"JPEG 15": blocky} | results(blocky, "dejpeg"),
        2,
    )

    for name, photo in ("person", astronaut), ("object", Image.fromarray(data.coffee()).crop((100, 0, 500, 400))):
        save(
            f"{name}.jpg",
            {"Photo": photo.resize((320, 320))} | results(photo, "remove-background", "portrait", size="320x"),
        )
    mask = Image.new("L", astronaut.size)
    ImageDraw.Draw(mask).ellipse((118, 333, 220, 435), "white")
    marked = Image.composite(mask.convert("RGB"), astronaut, mask)
    panels = {"Photo": astronaut, "Mask": marked, **results(astronaut, "inpaint", mask=mask)}
    save("inpaint.jpg", {label: panel.crop((30, 200, 330, 500)) for label, panel in panels.items()})
    dark = Image.eval(Image.fromarray(data.coffee()).resize((420, 280)), lambda value: value // 6)
    save("lowlight.jpg", {"Photo": dark} | results(dark, "lowlight"))


if __name__ == "__main__":
    main()
