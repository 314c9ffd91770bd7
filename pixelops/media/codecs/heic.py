"""HEIC, through pillow-heif's own interface: its Pillow plugin would cut 10 bits to 8."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from pixelops.media import metadata
from pixelops.media.codecs.base import Codec, head, unread_items
from pixelops.media.frames import Extent, Frame, Picture, rescale, unpremultiply
from pixelops.support.extras import require

MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
CODE_KEYS = ("color_primaries", "transfer_characteristics")


class Heic(Codec):
    def measure(self, file: BinaryIO) -> Extent:
        images = _images(file)
        width, height = max((image.size for image in images), key=math.prod)
        return Extent(width, height, len(images))

    def read(self, file: BinaryIO) -> Picture:
        picture = Picture([])
        for image in _images(file):  # libheif sets each upright
            pixels, bits = np.atleast_3d(image), image.info["bit_depth"]
            pixels = rescale(pixels, 16, bits) if bits > 8 else pixels
            code = image.info.get("nclx_profile")
            info = image.info | {"cicp": code and metadata.colour_code(*(code[key] for key in CODE_KEYS))}
            info, _ = metadata.gather(info, partial(metadata.load_exif, info.get("exif")), picture.notes)
            picture.frames.append(Frame(unpremultiply(pixels) if image.premultiplied_alpha else pixels, info))
            picture.bits = max(picture.bits, bits)
        metadata.leave_out(unread_items(head(file).partition(b"mdat")[0]), picture.notes)
        return picture

    def check(self, picture: Picture, shape: tuple[int, ...]) -> str | None:
        require("pillow_heif", "photo", "HEIC")
        return None

    def write(self, picture: Picture, file: BinaryIO, quality: int) -> None:
        heif = require("pillow_heif", "photo", "HEIC").HeifFile()
        for frame in picture.frames:
            height, width, channels = frame.pixels.shape
            mode = MODES[channels] + f";{picture.bits}" * (picture.bits > 8)
            image = heif.add_frombytes(mode, (width, height), rescale(frame.pixels, picture.bits).tobytes())
            code = dict(zip(CODE_KEYS, frame.info.get("cicp", (1, 13)), strict=True))  # or else sRGB
            matrix = {"matrix_coefficients": 6, "full_range_flag": 1}
            image.info |= self.tags(frame) | code | matrix | {"bit_depth": picture.bits}
        # x265's default takes six times as long, for a file a sixth smaller and no closer to the picture.
        heif.save(file, quality=quality, chroma=444 if quality >= 90 else 420, enc_params={"preset": "ultrafast"})


def _images(file: BinaryIO) -> list[Any]:
    """The primary image first."""
    file.seek(0)
    heif = require("pillow_heif", "photo", "HEIC").open_heif(file, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    return sorted(heif, key=lambda image: not image.info["primary"])
