"""One stream of pictures, decoded as a player shows it: whole frames, cropped, upright and in order."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import av
import numpy as np

from pixelops.media.frames import Span
from pixelops.media.video import colour
from pixelops.media.video.colour import Colour
from pixelops.media.video.graphs import drawn, graph_for
from pixelops.media.video.packets import fraction, rate_of

# FFmpeg's filters for each of EXIF's orientations.
TURNS = ["null", "hflip", "hflip,vflip", "vflip", *(f"transpose={way}" for way in (0, 1, 3, 2))]


@dataclass
class Shot:
    """A frame, and when it is shown, in seconds."""

    track: int  # its stream's index
    time: Fraction
    duration: Fraction
    frame: av.VideoFrame
    colour: Colour
    aspect: Fraction  # a pixel's width over its height
    pixels: Any = None  # the frame as RGB
    result: Any = None  # what is to be written in its place


class Decoder:
    def __init__(self, stream: Any, span: Span) -> None:
        self.stream, self._span, self._context = stream, span, stream.codec_context
        if stream.name in ("vp8", "vp9") and "alpha_mode" in map(str.lower, stream.metadata):  # only these read alpha
            self._context = av.CodecContext.create({"vp8": "libvpx", "vp9": "libvpx-vp9"}[stream.name], "r")
        self._context.thread_type = "AUTO"
        self._tick, self._step = fraction(stream.time_base), 1 / rate_of(stream)
        self._size = stream.codec_context.width, stream.codec_context.height
        self._last: int | None = None  # the time of the latest frame
        self._due = self._lag = 0
        self._graph: Any = None  # the deinterlacer, from the first interlaced frame on
        self._form: object = None
        self.interlaced = False
        self.by_fields: bool | None = None  # each field becomes a frame, if the first frame is interlaced
        self.lost = self.damaged = 0
        self.side_data: set[str] = set()

    def decode(self, packet: av.Packet | None) -> Iterator[Shot]:
        """None ends the stream."""
        try:
            frames = self._context.decode(packet)
        except MemoryError:
            raise
        except av.FFmpegError:
            frames, self.lost = [], self.lost + 1
        for frame in frames:
            self.damaged += frame.is_corrupt
            self.side_data.update(data.type.name for data in frame.side_data.values())
            self._time(frame)
            yield from self._whole(frame)
        if packet is None:
            yield from self._drawn(None)

    def _time(self, frame: av.VideoFrame) -> None:
        time = frame.best_effort_timestamp
        if self.stream.container.format.name == "avi":  # it states times of decoding, which lag by the reordering
            if self._last is None and frame.dts is not None and frame.pts is not None:
                self._lag = self._context.reorder_depth * round(self._step / self._tick)
            time = None if frame.dts is None else frame.dts - self._lag
        if time is None:
            time = self._due
        frame.pts = self._last = time if self._last is None else max(time, self._last + 1)
        frame.duration, frame.time_base = frame.duration or max(round(self._step / self._tick), 1), self._tick
        self._due = frame.pts + frame.duration

    def _whole(self, frame: av.VideoFrame) -> Iterator[Shot]:
        if self.by_fields is None:
            self.by_fields = frame.interlaced_frame
        self.interlaced |= frame.interlaced_frame
        if not self.interlaced:
            yield from self._shown(frame)
            return
        if self._form != (form := (frame.width, frame.height, frame.format.name)):
            yield from self._drawn(None)
            mode = "send_field" if self.by_fields else "send_frame"
            self._form, self._graph = form, graph_for(frame, f"bwdif=mode={mode}:deint=interlaced")
        yield from self._drawn(frame)

    def _drawn(self, frame: av.VideoFrame | None) -> Iterator[Shot]:
        for whole in drawn(self._graph, frame) if self._graph else ():
            yield from self._shown(whole)

    def _shown(self, frame: av.VideoFrame) -> Iterator[Shot]:
        tick = fraction(frame.time_base)
        start, end = (frame.pts or 0) * tick, ((frame.pts or 0) + frame.duration) * tick
        if self._span.start and start < 0:  # the frame that is on show at the start
            start = Fraction(0)
            if end * 2 <= frame.duration * tick:
                return
        if start < self._span.duration:
            aspect = fraction(self.stream.sample_aspect_ratio or 1)
            if (frame.width, frame.height) != self._size:
                aspect = fraction(self._context.sample_aspect_ratio or aspect)
            yield Shot(self.stream.index, start, end - start, frame, Colour.of(frame), aspect)


class View:
    """How a stream's frames are shown, which its first frame decides."""

    def __init__(self, stream: Any, first: Shot) -> None:
        frame, stated = first.frame, stream.codec_context.coded_side_data
        self._size, self._aspect = (frame.width, frame.height), first.aspect
        top, bottom, left, right = struct.unpack("<4I", stated.get("frame_cropping", bytes(16)))
        width, height = frame.width - left - right, frame.height - top - bottom
        orientation = _orientation(stated.get("display_matrix") or frame.side_data.get("DISPLAYMATRIX"))
        self.moved = orientation > 1 or (width, height) != self._size
        self._filters = f"crop={width}:{height}:{left}:{top},{TURNS[orientation - 1]}"
        self.aspect = 1 / first.aspect if orientation > 4 else first.aspect
        self.shape = (*((width, height) if orientation > 4 else (height, width)), colour.channels_of(frame.format))
        self.depth = min(colour.depth_of(frame.format), 16)
        self.changes_size = False

    def show(self, shot: Shot, bits: int) -> Shot:
        """Give a shot its pixels."""
        frame, filters = shot.frame, self._filters
        if other_size := (frame.width, frame.height) != self._size:
            self.changes_size, (width, height) = True, self._size
            wider = float(frame.width * shot.aspect * height / (frame.height * self._aspect * width))
            fitted = f"{max(round(width * min(wider, 1)), 1)}:{max(round(height / max(wider, 1)), 1)}"
            filters = f"scale={fitted}:flags={colour.EXACT},pad={width}:{height}:-1:-1,{filters}"
        if self.moved or other_size:  # shared colour samples would not move with their pixels
            kind = "gbr{}p" if shot.colour.matrix == colour.RGB else "yuv{}444p"
            layout = kind.format("a" * (self.shape[2] == 4)) + "16le" * (self.depth > 8)
            shot.frame = colour.recoded(frame, shot.colour, layout, shot.colour, filters)
        shot.pixels = colour.to_pixels(shot.frame, shot.colour, self.shape[2], bits)
        return shot


def _orientation(matrix: Any) -> int:
    """EXIF's number for what a display matrix does."""
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
    if abs(b) > abs(a):
        return [[5, 8], [6, 7]][c < 0][b < 0]
    return [[1, 4], [2, 3]][a < 0][d < 0]
