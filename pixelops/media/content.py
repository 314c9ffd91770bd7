"""What a file is, by its bytes; and reading it as a picture, whichever library that takes."""

from __future__ import annotations

import contextlib
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from PIL import Image, PngImagePlugin

from pixelops.media import formats
from pixelops.media.codecs import CODECS
from pixelops.media.codecs.base import Codec
from pixelops.media.codecs.others import ByFFmpeg, ByPillow, ffmpeg
from pixelops.media.failures import reporting
from pixelops.media.formats import Format
from pixelops.media.frames import Extent, Picture, Span
from pixelops.support.errors import PictureError, PixelOpsError

RAW_SUFFIXES = ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .iiq .k25 .kdc .mef .mos .mrw .nef .nrw .orf .pef .raf .raw"
RAW_SUFFIXES += " .rw2 .rwl .sr2 .srf .srw .x3f .braw .r3d .mlv"
RAW = rb"....ftypcrx |II\*\0....CR|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD"
REFUSED = {  # by signature
    rb"%!PS|%PDF|\xc5\xd0\xd3\xc6": "it is PostScript or PDF, which a program has to draw. Export a picture first.",
    rb"(\xef\xbb\xbf)?(#EXTM3U|ffconcat|\[playlist\])": "it is a playlist. Name the videos themselves.",
}
SURE = 25  # FFmpeg's score, of 100, up to which it is only guessing


@dataclass(frozen=True)
class Content:
    format: Format  # its own, or else the nearest that can be written
    foreign: str = ""  # the name of its own, if that cannot be written
    codec: Codec | None = None  # what reads a picture

    @property
    def demuxer(self) -> str | None:
        return None if self.foreign else self.format.demuxer

    def measure(self, file: BinaryIO, span: Span = Span()) -> Extent:  # noqa: B008
        if not self.codec:
            return ffmpeg("Video").measure(file, self.demuxer, span)
        with reporting("read it"), _unlimited():
            extent = self.codec.measure(file)
        extent.check()
        return extent

    def read(self, file: BinaryIO) -> Picture:
        assert self.codec
        with reporting("read it"), _unlimited():
            return self.codec.read(file)


def identify(file: BinaryIO, suffix: str = "") -> Content:
    """Raises `PictureError`, with the cause, for what is no picture or video."""
    file.seek(0)
    start, suffix = file.read(1024), suffix.lower()
    if re.match(RAW, start, re.DOTALL) or (suffix and suffix in RAW_SUFFIXES.split()):
        raise PictureError("it is a camera's raw file. Develop it first.")
    if cause := next((cause for signature, cause in REFUSED.items() if re.match(signature, start)), None):
        raise PictureError(cause)
    if suffix in (".mjpeg", ".mjpg") and by_signature(start) == formats.JPEG:  # one JPEG after another
        return Content(formats.MKV, "Motion JPEG")
    if format := by_signature(start):
        return Content(format, codec=CODECS.get(format))
    with contextlib.suppress(Exception), _unlimited():  # Pillow's plugins fail in many ways on what is not theirs
        codec = ByPillow.find(file, suffix)
        if codec.name == "TGA":
            return Content(formats.TGA, codec=CODECS[formats.TGA])
        return Content(formats.TIFF if codec.needs_tiff(file) else formats.PNG, codec.name, codec)
    if not re.search(rb"[\0-\x08\x0e-\x1a]", start):
        raise PictureError("it is text, not a picture or a video." if start else "it is empty.")
    try:
        return _by_ffmpeg(file)
    except Exception as error:
        more = f" {error}" if isinstance(error, PixelOpsError) and not isinstance(error, PictureError) else ""
        raise PictureError(f"it is in no picture or video format that can be read.{more}") from error


def by_signature(start: bytes) -> Format | None:
    return next((format for format in formats.FORMATS if re.match(format.signature, start, re.DOTALL)), None)


def _by_ffmpeg(file: BinaryIO) -> Content:
    packets = ffmpeg("Trying FFmpeg's formats")
    from pixelops.media.video import colour

    with packets.opened(file) as container:
        name, stream = container.format.name, packets.moving(container)[0]
        if 0 < container.probe_score <= SURE or stream.name in ("ansi", "bintext", "xbin", "idf"):  # those draw text
            raise ValueError(name)
        if name.endswith("_pipe") and name != "jpeg_pipe":
            floats = colour.has_floats(stream.codec_context.format)
            return Content(formats.TIFF if floats else formats.PNG, name.removesuffix("_pipe").upper(), ByFFmpeg())
        own = next((format for format in formats.VIDEOS if format.demuxer == name), None)
        return Content(own) if own else Content(formats.MKV, name.split(",")[0].upper())


_readers, _limits_lock, _limits = 0, threading.Lock(), (Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK)


@contextlib.contextmanager
def _unlimited() -> Iterator[None]:
    """Pillow's limits are lower than ours. They belong to the whole program, so they are lifted only while needed."""
    global _readers, _limits
    with _limits_lock:
        if not _readers:
            _limits = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK
            Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = None, PngImagePlugin.MAX_TEXT_MEMORY
        _readers += 1
    try:
        yield
    finally:
        with _limits_lock:
            _readers -= 1
            if not _readers:
                Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = _limits
