"""Reading a video as upright RGB frames, with the packets of its other streams between them."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.sidedata.sidedata import Type as SideData
from av.stream import Disposition

from pixelops.media import encoders
from pixelops.media.failures import reporting
from pixelops.media.formats import Format
from pixelops.media.frames import Extent, has_alpha, upright
from pixelops.media.tasks import Settings, Task
from pixelops.support.errors import PictureError
from pixelops.support.read_ahead import THREADS, ahead, drawn_ahead

COPIED = ("video", "audio", "subtitle", "attachment")
# FFmpeg's default conversions round down, which would darken the picture on each pass.
EXACT = 0x4 | 0x2000 | 0x40000  # swscale's BICUBIC, FULL_CHR_H_INT and ACCURATE_RND
RGB, BT709, UNSPECIFIED, BT601 = 0, 1, 2, 6  # colour matrices
LIMITED, FULL = 1, 2  # colour ranges
USUAL_RATE = 25
# Old files have tags that are not UTF-8. PyAV 19 always reads those, and has dropped the option.
LENIENT: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
HDR_EXTRAS = ("MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL", "DYNAMIC_HDR_PLUS", "DOVI_METADATA")


@dataclass
class Shot:
    """A frame as RGB, and when it is shown."""

    pixels: np.ndarray
    time: int
    duration: int


def measure_video(path: Path, format: Format) -> Extent:
    """Counts the packets, which is quick. FFmpeg would take a truncated file for a short one."""
    with reporting("read it"), _open(path, format) as container:
        video, frames = _main_stream(container), 0
        size = video.codec_context.width, video.codec_context.height
        Extent(*size).check()
        if _stated_length(path, container, format) > path.stat().st_size:
            raise ValueError("it is truncated")
        for packet in container.demux():
            if packet.is_corrupt:
                raise ValueError("it is truncated or damaged")
            frames += packet.stream is video and packet.size > 0
        if not frames:
            raise ValueError("it has no frames")
        return Extent(*size, frames)


class Reader:
    def __init__(self, task: Task, settings: Settings) -> None:
        self._stack = contextlib.ExitStack()
        with reporting("read it"):
            with _open(task.source, task.source_format) as container:
                self.first = next(item for item in _decode(container) if isinstance(item, av.VideoFrame))
            self.container = self._stack.enter_context(_open(task.source, task.source_format))
        self.stream, first = _main_stream(self.container), self.first
        self.bits = settings.depth or max(8, *(component.bits for component in first.format.components))
        self.rate = self.stream.guessed_rate or USUAL_RATE
        seconds = (self.container.duration or 0) / av.time_base
        self.steady = math.isclose(task.extent.frames / self.rate, seconds, rel_tol=0.02)
        self.orientation = _orientation(first)
        channels = 4 if encoders.holds_alpha(first.format) else 3
        self.shape = upright(np.broadcast_to(0, (first.height, first.width, channels)), self.orientation).shape
        # Players guess an unstated matrix from the size, so the result, whose size may differ, states the guess.
        guess = BT709 if first.width >= 1280 or first.height > 576 else BT601
        self.matrix = guess if first.colorspace in (RGB, UNSPECIFIED) else first.colorspace
        self.range = FULL if first.color_range == FULL or first.format.name.startswith("yuvj") else LIMITED
        self.notes = ["it is interlaced, and its fields are filtered together."] if first.interlaced_frame else []
        if any(first.side_data.get(kind) for kind in HDR_EXTRAS):
            self.notes.append("its HDR mastering data is left out; its transfer curve and primaries are kept.")

    def close(self) -> None:
        self._stack.close()

    def items(self) -> Generator[Shot | av.Packet, None, None]:
        """Frames, and the packets of the other streams, in the file's order."""
        pixels = math.prod(self.shape[:2])
        shots = ahead(self._to_rgb, _decode(self.container), lambda _: pixels, most=THREADS, prompt=True)
        with reporting("read it"), contextlib.closing(shots):
            yield from drawn_ahead(shots, pixels)

    def _to_rgb(self, frame: av.VideoFrame | av.Packet) -> Shot | av.Packet:
        if isinstance(frame, av.Packet):
            return frame
        if not frame.format.is_rgb:
            frame.colorspace, frame.color_range = self.matrix, self.range
        layout = rgb_layout(self.shape[2], self.bits)
        size = self.first.width, self.first.height  # a stream may change size midway, but its result may not
        rgb = frame.reformat(*size, layout, interpolation=EXACT, dst_color_range=FULL, threads=1)
        return Shot(np.ascontiguousarray(upright(rgb.to_ndarray(), self.orientation)), frame.pts or 0, frame.duration)


def rgb_layout(channels: int, bits: int) -> str:
    return [["rgb24", "rgb48le"], ["rgba", "rgba64le"]][has_alpha(channels)][bits > 8]


@contextlib.contextmanager
def _open(path: Path, format: Format) -> Iterator[Any]:
    """FFmpeg gets an open file and its format, so that it takes no name for an address and follows no playlist."""
    with path.open("rb") as file, av.open(file, "r", format.muxer, **LENIENT) as container:
        yield container


def _stated_length(path: Path, container: Any, format: Format) -> int:
    """The bytes that a file says it has; 0 for one that was written to a pipe, and so could not say."""
    if format.muxer in ("mp4", "mov"):
        entries = (entry for stream in container.streams for entry in stream.index_entries)
        return max((entry.pos + entry.size for entry in entries), default=0)
    with path.open("rb") as file:
        start = file.read(256)
    # An AVI's RIFF chunk, or a Matroska segment with the usual seven bytes of length.
    found = re.match(rb"RIFF(....)", start, re.DOTALL) or re.search(rb"\x18S\x80g\x01(.{7})", start, re.DOTALL)
    if not found or not found[1].strip(b"\xff"):
        return 0
    return found.end() + int.from_bytes(found[1], "little" if format.muxer == "avi" else "big")


def _main_stream(container: Any) -> Any:
    for stream in container.streams.video:
        if not stream.disposition & Disposition.attached_pic:
            return stream
    raise PictureError("it has no video stream.")


def _decode(container: Any) -> Iterator[av.VideoFrame | av.Packet]:
    video = _main_stream(container)
    decoder = video.codec_context
    if decoder.name in ("vp8", "vp9") and "alpha_mode" in map(str.lower, video.metadata):
        decoder = av.CodecContext.create({"vp8": "libvpx", "vp9": "libvpx-vp9"}[decoder.name], "r")  # these read alpha
    decoder.thread_type = "AUTO"
    last, delay = None, 0
    step = max(round(1 / (video.guessed_rate or USUAL_RATE) / video.time_base), 1)
    for packet in container.demux():
        if packet.stream is not video:
            if packet.size and packet.stream.type in COPIED:
                yield packet
            continue
        for frame in decoder.decode(packet):
            if container.format.name == "avi":  # it states no times of showing, and FFmpeg's guesses are out of order
                delay = frame.dts - (video.start_time or 0) if last is None and frame.dts is not None else delay
                frame.pts = None if frame.dts is None else frame.dts - delay
            if frame.pts is None or (last is not None and frame.pts <= last):  # encoders need times that rise
                frame.pts = 0 if last is None else last + (step if frame.pts is None else 1)
            last = frame.pts
            yield frame


def _orientation(frame: av.VideoFrame) -> int:
    """EXIF's number for what the display matrix does."""
    matrix = frame.side_data.get(SideData.DISPLAYMATRIX)
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
    if abs(b) > abs(a):
        return [[5, 8], [6, 7]][c < 0][b < 0]
    return [[1, 4], [2, 3]][a < 0][d < 0]
