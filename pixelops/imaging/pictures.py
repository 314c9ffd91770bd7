"""PIL images to pixel arrays and back, with what must travel beside the pixels."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import numpy as np
from PIL import ExifTags, Image, ImageOps

from pixelops.errors import PictureError

MODES = ("1", "L", "LA", "P", "PA", "RGB", "RGBA", "RGBX")
KEPT_INFO = ("icc_profile", "dpi", "gamma", "chromaticity", "srgb")
# These say how one file stores its pixels. A TIFF keeps them among its EXIF tags; they are wrong for any other file.
STORAGE_TAGS = [
    ExifTags.Base[name]
    for name in (
        *("ImageWidth", "ImageLength", "BitsPerSample", "SamplesPerPixel", "SampleFormat", "ExtraSamples"),
        *("Compression", "Predictor", "JPEGTables", "FillOrder", "PlanarConfiguration", "T4Options", "T6Options"),
        *("PhotometricInterpretation", "ColorMap", "YCbCrSubSampling", "ReferenceBlackWhite", "InterColorProfile"),
        *("StripOffsets", "StripByteCounts", "RowsPerStrip", "SubIFDs", "ImageResources"),
        *("TileOffsets", "TileByteCounts", "TileWidth", "TileLength"),
    )
]


@contextlib.contextmanager
def reporting(action: str, name: object) -> Iterator[None]:
    """Report a failure to read or write a picture. Pillow raises errors of many types for damaged data."""
    try:
        yield
    except PictureError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise PictureError(f"{name}: cannot {action} the picture: {cause.rstrip('.')}.") from error


def normalise(picture: Image.Image) -> Image.Image:
    """An upright copy in mode L, LA, RGB or RGBA. A picture that would lose something on the way is refused."""
    name = getattr(picture, "filename", None) or "This picture"
    with reporting("read", name):
        if _is_deep(picture):
            raise PictureError(f"{name} has more than 8 bits a channel, which filters cannot keep. Convert it first.")
        if picture.mode not in MODES:
            raise PictureError(f"{name} is in mode {picture.mode}, which filters do not take. Convert it to RGB first.")
        # The further frames of a camera's MPO are previews and depth maps.
        if getattr(picture, "is_animated", False) and picture.format != "MPO":
            raise PictureError(f"{name} has several frames or pages, and filters take one. Save them apart first.")
        upright = ImageOps.exif_transpose(picture)
        mode = ("L" if picture.mode in ("1", "L", "LA") else "RGB") + ("A" if upright.has_transparency_data else "")
        result = upright.convert(mode)
        result.info = {key: upright.info[key] for key in KEPT_INFO if upright.info.get(key) is not None}
        if not all(value > 1 for value in result.info.get("dpi", ())):
            del result.info["dpi"]  # Pillow gives 0 or 1 for a file that states none
        _set_exif(result, picture.getexif())
    return result


def like(source: Image.Image, pixels: np.ndarray) -> Image.Image:
    """A picture of `pixels`, with the metadata of the normalised picture `source`."""
    result = Image.fromarray(pixels)
    result.info = dict(source.info)
    _set_exif(result, source.getexif())
    return result


def _is_deep(picture: Image.Image) -> bool:
    """Pillow opens 16-bit colour as plain RGB, so the file's own description has to be read."""
    if picture.format == "PNG" and any(";16" in str(tile[3]) for tile in getattr(picture, "tile", ())):
        return True
    bits = getattr(picture, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, (8,))
    return max(bits) > 8 or picture.mode.startswith(("I", "F"))


def _set_exif(picture: Image.Image, original: Image.Exif) -> None:
    """Attach the tags that still hold. The thumbnail, which shows the picture unfiltered, is left behind."""
    if not original:
        return
    exif = Image.Exif()
    exif.load(original.tobytes())
    for tag in (*STORAGE_TAGS, ExifTags.Base.Orientation):
        exif.pop(tag, None)
    details = exif.get_ifd(ExifTags.IFD.Exif) if ExifTags.IFD.Exif in exif else {}
    if ExifTags.Base.ExifImageWidth in details:
        details[ExifTags.Base.ExifImageWidth], details[ExifTags.Base.ExifImageHeight] = picture.size
    picture.info["exif"] = exif.tobytes()
