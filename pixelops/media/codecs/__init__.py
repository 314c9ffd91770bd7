"""Reading and writing each picture format."""

from pixelops.media import formats
from pixelops.media.codecs.avif import Avif
from pixelops.media.codecs.base import Codec
from pixelops.media.codecs.heic import Heic
from pixelops.media.codecs.jpeg import Jpeg
from pixelops.media.codecs.jxl import Jxl
from pixelops.media.codecs.others import ByPillow, Exr
from pixelops.media.codecs.png import Png
from pixelops.media.codecs.simple import Bmp, Gif, Webp
from pixelops.media.codecs.tiff import Tiff

CODECS: dict[formats.Format, Codec] = {
    formats.PNG: Png(),
    formats.JPEG: Jpeg(),
    formats.WEBP: Webp(),
    formats.TIFF: Tiff(),
    formats.BMP: Bmp(),
    formats.GIF: Gif(),
    formats.AVIF: Avif(),
    formats.HEIC: Heic(),
    formats.JXL: Jxl(),
    formats.EXR: Exr("exr"),
    formats.JP2: ByPillow("JPEG2000", "jpeg2000"),
    formats.PPM: ByPillow("PPM", "ppm"),
    formats.DDS: ByPillow("DDS"),
    formats.TGA: ByPillow("TGA"),
}
