"""Every other picture format that Pillow or FFmpeg has. FFmpeg takes over where Pillow would lose bits, or cannot."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, ImageFile

from pixelops.media import metadata
from pixelops.media.codecs.base import Codec, head
from pixelops.media.frames import Extent, Frame, Picture, has_alpha, unpremultiply
from pixelops.media.pictures import is_cut_to_8_bits, read_frames, to_frame
from pixelops.support.errors import PictureError
from pixelops.support.extras import require

# Pillow's plugins that run a program, or only recognise a file; and those whose files FFmpeg reads as video.
NOT_PICTURES = {"EPS", "WMF", "BUFR", "GRIB", "HDF5", "IPTC", "MPEG", "FLI"}
PLANAR = {1: "gray", 3: "gbrp", 4: "gbrap"}


class ByFFmpeg(Codec):
    def __init__(self, encoder: str = "") -> None:
        self._encoder = encoder

    def measure(self, file: BinaryIO) -> Extent:
        with ffmpeg().opened(file) as container:
            context = ffmpeg().moving(container)[0].codec_context
            return Extent(context.width, context.height)

    def read(self, file: BinaryIO) -> Picture:
        with ffmpeg().opened(file) as container:
            from pixelops.media.video import colour

            stream = container.streams.video[0]
            stream.codec_context.options["err_detect"] = "explode"  # or it would make up what is missing
            frame, *others = container.decode(stream)
        if others or frame.is_corrupt:
            raise ValueError("it holds several pictures, which a pipe takes" if others else "it is damaged")
        channels, bits = colour.channels_of(frame.format), min(colour.depth_of(frame.format), 16)
        if colour.has_floats(frame.format):  # converting these would clip them
            pixels, bits = np.dstack(colour.planes(frame)).astype(np.float32), 32
        else:
            pixels = colour.to_pixels(frame, colour.Colour.of(frame), channels, bits).copy()
        picture = Picture([Frame(pixels)], bits)
        metadata.leave_out([*frame.metadata, *(data.type.name for data in frame.side_data.values())], picture.notes)
        return picture

    def check(self, picture: Picture, shape: tuple[int, ...]) -> str | None:
        ffmpeg()
        return None

    def write(self, picture: Picture, file: BinaryIO, quality: int) -> None:
        import av

        from pixelops.media.video import colour

        pixels = picture.frames[0].pixels
        pixels = pixels[..., [0, 0, 0, 1]] if pixels.shape[2] == 2 else pixels
        (height, width, channels), name = pixels.shape, self._encoder
        context: Any = av.CodecContext.create("pgm" if (name, channels) == ("ppm", 1) else name, "w")
        if pixels.dtype.kind == "f":
            frame = av.VideoFrame(width, height, f"{PLANAR[channels]}f32le")
            for channel, values in zip(colour.planes(frame), np.moveaxis(pixels, 2, 0), strict=True):
                channel[...] = values
        else:
            layout = {1: "gray16le", 3: "rgb48le", 4: "rgba64le"}[channels]
            frame = av.VideoFrame.from_ndarray(pixels if channels > 1 else pixels[..., 0], layout)
            frame = frame.reformat(format=layout.replace("le", "be") if name == "ppm" else layout)
        context.width, context.height, context.pix_fmt, context.time_base = width, height, frame.format.name, 1
        context.options = {"exr": {"compression": "zip16"}, "jpeg2000": {"pred": "dwt53"}}.get(name, {})
        file.writelines(map(bytes, context.encode(frame) + context.encode()))


class Exr(ByFFmpeg):
    """It holds floats, and colours that are multiplied by their alpha."""

    LAYOUT: tuple[str, ...] = (
        "channels",
        "compression",
        "dataWindow",
        "displayWindow",
        "lineOrder",
        "tiles",
        "type",
        "chunkCount",
    )
    LAYOUT += ("pixelAspectRatio", "screenWindowCenter", "screenWindowWidth", "framerate", "gamma", "writer", "name")

    def read(self, file: BinaryIO) -> Picture:
        picture, header = super().read(file), head(file)
        (frame,), (attributes, table) = picture.frames, _exr_attributes(header)
        if not header[5] & 0x10:  # of one part. FFmpeg leaves black what is missing
            last = max(struct.unpack_from("<Q", header, place)[0] for place in _exr_entries(header, table))
            file.seek(last + (16 if "tiles" in attributes else 4))
            length = int.from_bytes(file.read(4), "little")
            if not length or len(file.read(length)) < length:
                raise ValueError("it is truncated")
        if has_alpha(frame.pixels.shape[2]):
            frame.pixels = unpremultiply(frame.pixels)
        names = [name.decode(errors="replace") for name in re.findall(rb"(?s)([^\0]+)\0.{16}", attributes["channels"])]
        lost = [f"channel {name}" for name in names if name.upper() not in ("R", "G", "B", "A", "Y")]
        lost += ["further parts"] * bool(header[5] & 0x10) + [name for name in attributes if name not in self.LAYOUT]
        picture.notes.clear()
        metadata.leave_out(lost, picture.notes)
        return picture

    def write(self, picture: Picture, file: BinaryIO, quality: int) -> None:
        frame = picture.frames[0]
        if frame.pixels.dtype.kind != "f":
            frame.pixels = frame.pixels / np.float32(np.iinfo(frame.pixels.dtype).max)
        if has_alpha(frame.pixels.shape[2]):
            frame.pixels[..., :-1] *= np.where(frame.pixels[..., -1:] > 0, frame.pixels[..., -1:], 1)
        super().write(picture, file, quality)


class ByPillow(Codec):
    def __init__(self, name: str, encoder: str = "") -> None:
        """`encoder` is FFmpeg's, for more than 8 bits."""
        self.name, self._deep = name, ByFFmpeg(encoder)

    @staticmethod
    def find(file: BinaryIO, suffix: str) -> ByPillow:
        """A format without a signature is believed only under its own suffix, or where there is none."""
        own = Image.registered_extensions().get(suffix)
        names = [name for name in Image.ID if name == own or Image.OPEN[name][1] or (name == "TGA" and not suffix)]
        file.seek(0)
        image = Image.open(
            file, formats=sorted(set(names) - NOT_PICTURES, key=lambda name: (name != own, name == "TGA"))
        )
        return ByPillow(str(image.format))

    def needs_tiff(self, file: BinaryIO) -> bool:
        return self.open(file).mode == "F" or self.measure(file).frames > 1

    def open(self, file: BinaryIO) -> ImageFile.ImageFile:
        Image.init()
        file.seek(0)
        return Image.OPEN[self.name][0](file, "")

    def measure(self, file: BinaryIO) -> Extent:
        if self._is_beyond_pillow(file):
            return self._deep.measure(file)
        return Extent(*self.open(file).size) if self.name == "PSD" else super().measure(file)

    def read(self, file: BinaryIO) -> Picture:
        if self._is_beyond_pillow(file):
            return self._deep.read(file)
        start, image, notes = head(file), self.open(file), list[str]()
        lost = [str(key) for key, value in image.info.items() if isinstance(value, bytes) and key not in metadata.KEPT]
        lost += ["smaller sizes"] * (len(image.info.get("sizes", ())) > 1)
        if self.name == "DDS":
            levels, shape = struct.unpack_from("<I80xI", start, 28)
            if shape or (start[84:88] == b"DX10" and struct.unpack_from("<I", start, 140)[0] > 1):
                raise PictureError("it is a cube map, a volume or an array of textures. Save its pictures apart.")
            lost += ["mipmaps"] * (levels > 1) + ["block compression"] * (start[80] & 4 > 0)
        if self.name == "JPEG2000":
            lost += ["colour profile"] * (b"colr\2" in start[:512]) + ["XML or UUID boxes"] * _has_boxes(start)
        if self.name == "PSD":  # Pillow's further frames are the layers
            lost += ["layers"] * bool(getattr(image, "n_frames", 0))
            resources = {number: data for number, _, data in getattr(image, "resources", ())}
            image.info.update(metadata.from_photoshop(resources, notes).items())
        picture = Picture([to_frame(image, notes)], notes=notes) if self.name == "PSD" else read_frames(image, notes)
        metadata.leave_out(lost, notes)
        return picture

    def check(self, picture: Picture, shape: tuple[int, ...]) -> str | None:
        return self._deep.check(picture, shape) if picture.bits > 8 else None

    def write(self, picture: Picture, file: BinaryIO, quality: int) -> None:
        if picture.bits > 8:
            return self._deep.write(picture, file, quality)
        frame = picture.frames[0]
        self.image(frame).save(file, self.name, **self.tags(frame))

    def _is_beyond_pillow(self, file: BinaryIO) -> bool:
        start = head(file)
        try:
            image = self.open(file)
        except (NotImplementedError, SyntaxError, OSError):  # a variant that it lacks
            return True
        depth = re.search(rb"(?s)\xff\x4f\xff\x51.{38}(.)", start) if self.name == "JPEG2000" else None
        return is_cut_to_8_bits(image) or bool(depth and depth[1][0] & 0x7F > 7 and not image.mode.startswith("I"))


def ffmpeg(purpose: str = "This picture") -> Any:
    """The module that opens files with FFmpeg."""
    require("av", "video", purpose)
    from pixelops.media.video import packets

    return packets


def _has_boxes(start: bytes) -> bool:
    return bool(re.search(rb"xml |uuid", start.partition(b"jp2c")[0]))


def _exr_attributes(header: bytes) -> tuple[dict[str, bytes], int]:
    """And where the table of chunks starts."""
    pattern, place, attributes = re.compile(rb"([^\0]+)\0[^\0]+\0(....)", re.DOTALL), 8, {}
    while found := pattern.match(header, place):
        place = found.end() + int.from_bytes(found[2], "little")
        attributes[found[1].decode(errors="replace")] = header[found.end() : place]
    return attributes, place + 1


def _exr_entries(header: bytes, place: int) -> Iterator[int]:
    """The table ends where its first chunk starts, whatever order they are in."""
    end = len(header) - 7
    while place < end:
        yield place
        end, place = min(end, struct.unpack_from("<Q", header, place)[0]), place + 8
