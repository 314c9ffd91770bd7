"""The ways to carry a stream that is not filtered into another container: copied, or else converted."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import partial
from typing import Any

import av
from av.filter import Graph

from pixelops.media.formats import Format
from pixelops.media.video.graphs import drawn, graph_of
from pixelops.media.video.packets import fraction, is_cover

TEXT, BITMAPS = ("mov_text", "ass", "webvtt"), ("dvdsub", "dvbsub")
BITS_A_CHANNEL = 112_000  # a second, for lossy sound


class Copy:
    """Each way adds its stream to `container`, and is then given the packets of `source`."""

    change = ""  # how the result differs

    def __init__(self, container: Any, source: Any) -> None:
        self.container, self.source = container, source
        self._last: int | None = None
        self.lost = 0  # packets
        self.stream = self.add()

    def add(self) -> Any:
        stream = self.container.add_stream_from_template(self.source, opaque=True)
        if stream.type == "audio":
            stream.codec_context.layout = _layout(stream.codec_context)
            if stream.codec_context.codec.canonical_name in ("ac3", "mp3"):  # as ffmpeg does, or an AVI's clock is slow
                stream.codec_context.options["block_align"] = "0"
                stream.codec_context.open()
        return stream

    def write(self, packet: Any) -> None:
        """None ends the stream."""
        if packet is not None:
            self.mux(packet)

    def mux(self, packet: Any) -> None:
        """Muxers refuse times that are missing or do not rise."""
        packet.rescale_ts(self.stream.time_base)
        known = next((time for time in (packet.dts, packet.pts) if time is not None), None)
        if self._last is not None:
            may_repeat = self.container.format.flags & av.format.Flags.ts_nonstrict.value
            known = self._last + (packet.duration or 1) if known is None else max(known, self._last + (not may_repeat))
        packet.dts = self._last = known or 0
        packet.pts, packet.stream = max(packet.dts, packet.dts if packet.pts is None else packet.pts), self.stream
        self.container.mux(packet)


class Attached(Copy):
    """Matroska keeps a cover as an attached file, in its header."""

    def __init__(self, container: Any, source: Any, data: bytes) -> None:
        self._data = data
        super().__init__(container, source)

    def add(self) -> Any:
        kind = self.source.name.replace("mjpeg", "jpeg")
        return self.container.add_attachment(f"cover.{kind.replace('jpeg', 'jpg')}", f"image/{kind}", self._data)

    def write(self, packet: Any) -> None:
        pass


class Sound(Copy):
    def __init__(self, container: Any, source: Any, codec: str, rate: int, layout: av.AudioLayout) -> None:
        self._codec, self._rate, self._layout = av.Codec(codec, "w"), rate, layout
        self._graph: Any = None
        self._form: object = None
        self._samples = 0
        fewer = layout.nb_channels < source.codec_context.channels
        self.change = self._codec.canonical_name + f" in {layout.name}" * fewer
        source.codec_context.flush_buffers()  # of an earlier trial
        super().__init__(container, source)

    def add(self) -> Any:
        stream = self.container.add_stream(self._codec.name, self._rate)
        context, wanted = stream.codec_context, self.source.codec_context.format.bits
        context.format = min(self._codec.audio_formats or (), key=lambda form: (form.bits < wanted, form.bits))
        context.layout, context.time_base = self._layout, Fraction(1, self._rate)
        if self._codec.lossy:
            context.bit_rate = min(BITS_A_CHANNEL * self._layout.nb_channels, 640_000, 6 * self._rate)
        return stream

    def write(self, packet: Any) -> None:
        try:
            frames = self.source.codec_context.decode(packet)
        except av.FFmpegError:
            frames, self.lost = [], self.lost + 1
        for frame in frames:
            if self._form != (form := (frame.format.name, frame.layout.name, frame.sample_rate)):
                self._encode(None)
                self._form, self._graph = form, self._resampling(frame)
            self._encode(frame)
        if packet is None:
            self._encode(None)
            for coded in self.stream.encode():
                self.mux(coded)

    def _resampling(self, frame: av.AudioFrame) -> Graph:
        """Silence fills the gaps and overlaps are cut, so that the sound keeps its time in any container."""
        given = f"sample_rate={frame.sample_rate}:sample_fmt={frame.format.name}:channel_layout={frame.layout.name}"
        timing = f"async=1:min_hard_comp=0.01:first_pts={self._samples * frame.sample_rate // self._rate}"
        wanted = f"osr={self._rate}:osf={self.stream.codec_context.format.name}:ochl={self._layout.name}"
        clock = f"time_base={fraction(self.source.time_base)}"
        return graph_of([f"abuffer={given}:{clock}", f"aresample={timing}:{wanted}", "abuffersink"])

    def _encode(self, frame: av.AudioFrame | None) -> None:
        for part in drawn(self._graph, frame) if self._graph else ():
            part.pts, part.time_base = self._samples, Fraction(1, self._rate)
            self._samples += part.samples
            for coded in self.stream.encode(part):
                self.mux(coded)


class Subtitles(Copy):
    def __init__(self, container: Any, source: Any, codec: str) -> None:
        self.change = codec
        super().__init__(container, source)

    def add(self) -> Any:
        stream, decoder = self.container.add_stream(self.change), self.source.codec_context
        decoder.open(strict=False)
        stream.codec_context.subtitle_header = decoder.subtitle_header
        stream.codec_context.time_base = stream.time_base = Fraction(1, 1000)
        return stream

    def write(self, packet: Any) -> None:
        try:
            if packet is None or not (lines := self.source.codec_context.decode2(packet)):
                return
            lines.pts = round(packet.pts * fraction(packet.time_base) * av.time_base)
            coded = self.stream.codec_context.encode_subtitle(lines)
        except av.FFmpegError:
            self.lost += 1
            return
        coded.pts, coded.dts, coded.duration, coded.time_base = (
            packet.pts,
            packet.pts,
            packet.duration,
            packet.time_base,
        )
        self.mux(coded)


Way = Callable[[Any, Any], Copy]


def ways(source: Any, sample: list[Any], format: Format, is_native: bool) -> Iterator[Way]:
    """From the best to the worst. Only a trial tells which of them the container takes."""
    context = source.codec_context
    if is_cover(source) and format.muxer == "matroska":
        yield partial(Attached, data=bytes(sample[0]))
    # Few players know some of the sounds that FFmpeg would write, so those stay only where they are there already.
    odd = source.type == "audio" and context and not re.match(format.usual_sounds, context.codec.canonical_name)
    if not odd or is_native:
        yield Copy
    if context and source.type == "audio" and context.format and context.channels:
        layouts = [_layout(context), av.AudioLayout(f"{min(context.channels, 8)}c"), av.AudioLayout("stereo")]
        for layout in layouts:
            for rate in dict.fromkeys([context.sample_rate, 48000]):
                yield from (partial(Sound, codec=codec, rate=rate, layout=layout) for codec in format.sounds)
    if context and source.type == "subtitle":
        yield from (partial(Subtitles, codec=codec) for codec in (BITMAPS if context.codec.bitmap_sub else TEXT))


def sound_span(stream: Any, packets: Iterable[Any]) -> tuple[float, float]:
    """When the sound of these packets begins and ends. Both go by the last, so a clock that runs wrong shows."""
    frames = []
    stream.codec_context.flush_buffers()
    for packet in packets:
        with contextlib.suppress(av.InvalidDataError):  # a recording may start in the middle of a frame
            frames += stream.codec_context.decode(packet)
    while frames[-1].pts is None:
        frames.pop()
    lengths = [frame.samples / frame.sample_rate for frame in frames]
    end = float(frames[-1].pts * stream.time_base) + lengths[-1]
    return end - sum(lengths), end


def duplicate(packet: Any) -> Any:
    """Muxing uses a packet up."""
    twin: Any = av.Packet(packet.size)
    twin.update(bytes(packet))
    for name in ("pts", "dts", "duration", "time_base", "is_keyframe"):
        setattr(twin, name, getattr(packet, name))
    return twin


def _layout(context: Any) -> av.AudioLayout:
    """The usual one for so many channels, where a file only counts them."""
    unnamed = context.layout.name.endswith("channels") and 0 < context.channels <= 8
    return av.AudioLayout(f"{context.channels}c") if unnamed else context.layout
