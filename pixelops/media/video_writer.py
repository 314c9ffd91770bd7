"""Writing RGB frames as a video like the one that they came from."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import Any

import av
import numpy as np

from pixelops.media import encoders
from pixelops.media.formats import Format
from pixelops.media.tasks import Settings
from pixelops.media.video_reader import COPIED, EXACT, FULL, RGB, Reader, Shot, rgb_layout
from pixelops.support.errors import PictureError
from pixelops.support.read_ahead import ahead

# At full range FFmpeg gives 10-bit white as 1023 << 6, but takes 255 << 8 for white on the way back.
DEEP_FULL_RANGE_GAIN = np.float32((255 << 8) / (1023 << 6))


class Writer:
    """Setting one up refuses whatever the container cannot hold."""

    def __init__(self, container: Any, reader: Reader, shape: tuple[int, ...], format: Format, settings: Settings):
        self._container, self._reader = container, reader
        self._copies: dict[int, Any] = {}
        source, codec = reader.stream, reader.stream.codec_context.codec.canonical_name
        self._encoder = encoders.choose(format, codec, reader.first.format, shape, reader.bits)
        self.notes = list(self._encoder.notes)
        container.metadata.update(reader.container.metadata)
        container.set_chapters(reader.container.chapters())
        for stream in reader.container.streams:
            if stream is source:
                added = self._stream = self._add_video(shape, format, settings.quality or settings.USUAL_QUALITY)
            elif stream.type in COPIED:
                added = self._copies[stream.index] = self._add_copy(stream, format)
            else:
                if "timecode" not in stream.metadata:  # that one is made anew from the video's metadata
                    self.notes.append("its data tracks, such as a camera's telemetry, are left out.")
                continue
            # Matroska's statistics and the encoder's name describe the old stream.
            stale = ("DURATION", "BPS", "NUMBER_OF", "_STATISTICS", "ENCODER", "ALPHA_MODE")
            added.metadata.update({k: v for k, v in stream.metadata.items() if not k.upper().startswith(stale)})
            added.disposition = stream.disposition
        try:
            container.start_encoding()
        except av.FFmpegError as error:
            raise PictureError(
                f"{format.name} cannot hold these streams with {self._encoder.name} at {shape[1]}x{shape[0]}. "
                "Add --format mkv, or a smaller --size."
            ) from error

    def write(self, items: Iterable[Shot | av.Packet]) -> None:
        """An encoder takes frames in bursts, so the queue before it is as long as memory allows."""
        with contextlib.closing(ahead(self._from_rgb, items, _pixels, prompt=True)) as frames:
            for _ in ahead(self._mux, frames, _pixels, threads=1, prompt=True):
                pass
        self._container.mux(self._stream.encode())

    def _add_video(self, shape: tuple[int, ...], format: Format, quality: int) -> Any:
        reader, source = self._reader, self._reader.stream
        options = self._encoder.options(quality) | {"flags": "+frame_duration"}
        # AVI cannot reorder frames, and MP4 gets its length wrong if it must reorder those of an unsteady rate.
        if format.muxer == "avi" or not reader.steady:
            options["bf"] = "0"
        stream = self._container.add_stream(self._encoder.name, reader.rate, options)
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = *shape[:2], self._encoder.layout
        codec.time_base = stream.time_base = source.time_base
        codec.thread_type, codec.bit_rate = "AUTO", 0
        codec.colorspace, codec.color_range = (RGB, FULL) if codec.format.is_rgb else (reader.matrix, reader.range)
        codec.color_primaries, codec.color_trc = reader.first.color_primaries, reader.first.color_trc
        if aspect := source.sample_aspect_ratio:
            codec.sample_aspect_ratio = 1 / aspect if reader.orientation > 4 else aspect
        if self._encoder.name == "libx265" and format.muxer != "matroska":
            codec.codec_tag = "hvc1"  # the only one that Apple's players take
        self._colour = codec.colorspace, codec.color_range
        return stream

    def _add_copy(self, stream: Any, format: Format) -> Any:
        try:
            return self._container.add_stream_from_template(stream, opaque=True)
        except ValueError as error:
            kind = f"{stream.codec_context.name} {stream.type}" if stream.codec_context else stream.type
            raise PictureError(f"{format.name} cannot hold its {kind} stream. Keep the input's format.") from error

    def _from_rgb(self, shot: Shot | av.Packet) -> av.VideoFrame | av.Packet:
        if isinstance(shot, av.Packet):
            return shot
        pixels = shot.pixels
        if pixels.shape[2] < 3:
            pixels = pixels[..., [0, 0, 0, 1][: pixels.shape[2] + 2]]
        if self._reader.bits > 8 and self._colour[1] == FULL and self._colour[0] != RGB:
            pixels = pixels.copy()
            pixels[..., :3] = np.rint(pixels[..., :3] * DEEP_FULL_RANGE_GAIN)
        layout = rgb_layout(pixels.shape[2], self._reader.bits)
        rgb = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), layout)
        rgb.colorspace, rgb.color_range = self._colour[0], FULL  # the converted frame takes its matrix from this one
        options = {"interpolation": EXACT, "dst_color_range": self._colour[1], "threads": 1}
        frame = rgb.reformat(format=self._encoder.layout, **options)
        frame.pts, frame.duration, frame.time_base = shot.time, shot.duration, self._reader.stream.time_base
        return frame

    def _mux(self, item: av.VideoFrame | av.Packet) -> None:
        if isinstance(item, av.Packet):
            item.stream = self._copies[item.stream_index]
            self._container.mux(item)
        else:
            self._container.mux(self._stream.encode(item))


def _pixels(item: Shot | av.VideoFrame | av.Packet) -> int:
    """Its size, in pixels of three bytes."""
    if isinstance(item, av.VideoFrame):
        return sum(plane.buffer_size for plane in item.planes) // 3
    return (item.size if isinstance(item, av.Packet) else item.pixels.nbytes) // 3
