"""Reading and writing each picture format."""

from pixelops.imaging import formats
from pixelops.imaging.codecs.avif import Avif
from pixelops.imaging.codecs.base import Codec
from pixelops.imaging.codecs.heic import Heic
from pixelops.imaging.codecs.jpeg import Jpeg
from pixelops.imaging.codecs.png import Png
from pixelops.imaging.codecs.simple import Bmp, Gif, Webp
from pixelops.imaging.codecs.tiff import Tiff

CODECS: dict[formats.Format, Codec] = {
    formats.PNG: Png(),
    formats.JPEG: Jpeg(),
    formats.WEBP: Webp(),
    formats.TIFF: Tiff(),
    formats.BMP: Bmp(),
    formats.GIF: Gif(),
    formats.AVIF: Avif(),
    formats.HEIC: Heic(),
}
