"""Upscale a photo in shaders, and write it beside Pillow's bicubic enlargement."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from skimage import data, metrics

import pixelops

OUTPUT = Path("demo/upscale2x.png")
DETAIL = (108, 326, 236, 454)  # the mission patch, with its lettering
GAP, CAPTION = 12, 40


def side_by_side(pictures, footer):
    """A column for each labelled picture: the whole of it, and a magnified detail."""
    width, height = next(iter(pictures.values())).size
    sheet = Image.new("RGB", (len(pictures) * (width + GAP) + GAP, 2 * (height + CAPTION) + GAP), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(20)
    for column, (label, picture) in enumerate(pictures.items()):
        left = GAP + column * (width + GAP)
        draw.text((left, CAPTION / 2), label, "black", font, anchor="lm")
        sheet.paste(picture, (left, CAPTION))
        detail = picture.crop(DETAIL).resize(picture.size, Image.Resampling.NEAREST)
        sheet.paste(detail, (left, CAPTION + height + GAP))
    draw.text((GAP, sheet.height - CAPTION / 2), footer, "dimgrey", font, anchor="lm")
    return sheet


def main():
    original = Image.fromarray(data.astronaut())  # public domain, and not among the training pictures
    small = original.resize((original.width // 2, original.height // 2), Image.Resampling.BICUBIC)
    with pixelops.GPUPixelOps() as ops:
        upscale = pixelops.Filter("upscale2x", ops=ops)
        before = ops.draws
        results = {"Bicubic": small.resize(original.size, Image.Resampling.BICUBIC), "upscale2x": upscale(small)}
        summary = f"{small.width}x{small.height} to {original.width}x{original.height} in {ops.draws - before} draws"
        summary += f" on {ops.renderer}"
    pictures = {
        f"{name}: {metrics.peak_signal_noise_ratio(np.asarray(original), np.asarray(result)):.2f} dB PSNR": result
        for name, result in results.items()
    }
    OUTPUT.parent.mkdir(exist_ok=True)
    side_by_side({**pictures, "Original": original}, f"{summary}. Photo: NASA.").save(OUTPUT)
    print(summary, *pictures, f"Wrote {OUTPUT}", sep="\n")


if __name__ == "__main__":
    try:
        main()
    except pixelops.PixelOpsError as error:
        raise SystemExit(error) from None
