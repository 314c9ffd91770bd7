"""Picture files inside a model."""

from __future__ import annotations

import io
from typing import Literal

import numpy as np

from pixelops.ops.core.arguments import require
from pixelops.ops.core.primitives import Primitives
from pixelops.ops.core.registry import host_operator
from pixelops.ops.host.arrays import Array

FORMATS = ("BMP", "JPEG", "JPEG2000", "TIFF", "PNG", "WEBP", "PPM")


class Decoding(Primitives):
    @host_operator("ImageDecoder")
    def image_decoder(
        self, encoded_stream: Array, *, pixel_format: Literal["RGB", "BGR", "Grayscale"] = "RGB"
    ) -> Array:
        """Decode a picture file to 8-bit (H, W, C). As ONNX asks, one that cannot be read gives an empty picture."""
        from PIL import Image  # few models need it, and every program would pay for the import

        require(encoded_stream.dtype == np.uint8, f"Expected a file's bytes as uint8, not {encoded_stream.dtype}.")
        mode = "L" if pixel_format == "Grayscale" else "RGB"
        try:
            with Image.open(io.BytesIO(encoded_stream.tobytes()), formats=FORMATS) as file:
                deep = file.mode.startswith("I")  # Pillow would clip 16-bit grey, not scale it
                picture = Image.fromarray((np.asarray(file) >> 8).astype(np.uint8)) if deep else file
                pixels = np.atleast_3d(np.asarray(picture.convert(mode)))
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            return np.empty((0, 0, len(mode)), np.uint8)
        return pixels[..., ::-1] if pixel_format == "BGR" else pixels
