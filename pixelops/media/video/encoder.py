"""One stream of pictures, encoded like the one that it came from."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import av
import numpy as np

from pixelops.media.formats import Format
from pixelops.media.video import choices, colour
from pixelops.media.video.colour import Colour
from pixelops.media.video.decoder import Shot
from pixelops.media.video.graphs import filtered
from pixelops.media.video.reader import Video

SYNC = 0.05  # seconds by which sound may move: an encoder's priming, or an AVI's whole frame
# What a container says of the whole stream, and is as true of the result.
LASTING = {"spherical", "stereo_3d", "icc_profile", "mastering_display_metadata", "content_light_level"}
LASTING |= {"ambient_viewing_environment"}


@dataclass(frozen=True)
class Recipe:
    video: Video
    shape: tuple[int, ...]  # of the results
    codec: av.Codec
    layout: av.VideoFormat
    quality: int
    colour: Colour
    states_matrix: bool
    inherits: bool  # the input's whole description

    @property
    def aspect(self) -> Fraction:
        """Pixels that are not square change shape with the frame, so that it is shown as before."""
        (height, width, _), aspect = self.video.shape, self.video.view.aspect
        stretch = Fraction(self.shape[1] * height, self.shape[0] * width)
        if aspect == 1 or abs(stretch - 1) < 0.01:
            return aspect
        return Fraction(1) if abs(aspect / stretch - 1) < 0.01 else (aspect / stretch).limit_denominator(1000)


class Encoder:
    def __init__(self, container: Any, recipe: Recipe, format: Format, size: tuple[int, ...]) -> None:
        self._container, self._recipe = container, recipe
        video, name = recipe.video, recipe.codec.name
        self._fixed_rate = format.fixed_rate or name in ("mpeg1video", "mpeg2video")
        self._tick = 1 / video.rate if self._fixed_rate or video.regular else video.tick
        # The encoder counts from the first frame, and its packets are then delayed. Where a container has no delays,
        # the first frame is held instead.
        delays = format.muxer not in ("avi", "mxf", "yuv4mpegpipe")
        holds = not delays and bool(format.sounds) and video.first.time > SYNC
        self._origin, self._delay = Fraction(0) if holds else video.first.time, video.first.time * delays
        self._last: Any = None
        self.retimed = False  # frames were repeated or dropped
        self.stream = self._add()
        context = self.stream.codec_context
        context.options.update(choices.options(recipe.codec, recipe.quality), flags="+frame_duration")
        # Reordering frames needs a delay, and MP4 gets its length wrong if it must reorder those of an unsteady rate.
        if not delays or not video.steady:
            context.options["bf"] = "0"
        context.height, context.width, context.pix_fmt = *size[:2], recipe.layout.name
        context.time_base, self.stream.time_base = self._tick, video.tick if self._delay else self._tick
        context.framerate, context.thread_type, context.bit_rate = video.rate, "AUTO", 0
        context.thread_count = int(name == "rawvideo")  # threads would hold frames back from a pipe
        context.sample_aspect_ratio = recipe.aspect
        self._tags = {
            "colorspace": recipe.colour.matrix if recipe.states_matrix else colour.UNSTATED,
            "color_range": recipe.colour.range,
            "color_primaries": video.first.frame.color_primaries,
            "color_trc": video.first.frame.color_trc,
        }
        for key, value in self._tags.items():
            setattr(context, key, value)
        context.chroma_sample_location, context.field_order = recipe.colour.siting, 1  # progressive
        if name == "libx265" and format.muxer in ("mp4", "mov"):
            context.codec_tag = "hvc1"  # the only one that Apple's players take
        context.open()

    def _add(self) -> Any:
        """PyAV can give a stream its 360-degree, stereo or HDR description only by copying all of another's."""
        video, codec = self._recipe.video, self._recipe.codec
        if self._recipe.inherits:
            stream = self._container.add_stream_from_template(video.stream, opaque=False)
            context = stream.codec_context
            context.extradata, context.level, context.bits_per_raw_sample = None, -99, 0  # -99 is "unknown"
            if self._container.format.flags & av.format.Flags.global_header.value:
                context.flags |= av.codec.context.Flags.global_header
            return stream
        return self._container.add_stream(codec.name, video.rate)

    def convert(self, shot: Shot) -> Shot:
        """Put the result, in the encoder's layout, in the place of the shot's frame. Any thread may do this."""
        layout, wanted, source = self._recipe.layout, self._recipe.colour, shot.frame
        frame = colour.from_pixels(shot.result, layout.name, wanted)
        is_mask = shot.result.shape[2] < 3 <= shot.pixels.shape[2]
        if (is_yuv := layout.name.startswith("yuv")) and shot.colour.matrix != colour.RGB and not is_mask:
            alike = (source.format.name.replace("yuvj", "yuv"), shot.colour) == (layout.name, wanted)
            if alike or (shot.colour.matrix == colour.YCGCO) == (wanted.matrix == colour.YCGCO):
                before = source if alike else colour.recoded(source, shot.colour, layout.name, wanted)
                colour.restore(frame, before, colour.from_pixels(shot.pixels, layout.name, wanted))
        if is_yuv and source.side_data.get("A53_CC"):  # only a frame that was made from the source has its captions
            bare = "sidedata=mode=delete:type=DISPLAYMATRIX,setparams=colorspace=unknown"
            carrier = filtered(source, f"{bare},scale={frame.width}:{frame.height},format={layout.name}")
            carrier.make_writable()
            for plane, values in zip(colour.planes(carrier), colour.planes(frame), strict=True):
                np.copyto(plane, values)
            frame, carrier.pict_type = carrier, 0
        for key, value in self._tags.items():
            setattr(frame, key, value)
        shot.frame, shot.pixels, shot.result = frame, None, None
        return shot

    def write(self, shot: Shot | None) -> None:
        """None ends the stream."""
        if shot is None:
            self._encode(None)
            return
        frame, time = shot.frame, round((shot.time - self._origin) / self._tick)
        if self._last and self._fixed_rate:
            self.retimed |= time != self._last.pts + 1
            if time <= self._last.pts:
                return
            while self._last.pts + 1 < time:
                self._last.pts += 1
                self._encode(self._last)
        frame.pts = max(time, self._last.pts + 1) if self._last else 0
        frame.duration = 1 if self._fixed_rate else max(round(shot.duration / self._tick), 1)
        frame.time_base, self._last = self._tick, frame
        self._encode(frame)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self.stream.encode(frame):
            if self._delay:
                packet.rescale_ts(self.stream.time_base)
                ticks = round(self._delay / self.stream.time_base)
                packet.pts, packet.dts = packet.pts + ticks, packet.dts + ticks
            self._container.mux(packet)


def may_inherit(video: Video, codec: av.Codec) -> bool:
    """Whether there is something to inherit, nothing that would be untrue, and PyAV would pick this encoder."""
    stated = video.stream.codec_context.coded_side_data.keys() - {"cpb_properties"}
    try:
        return bool(stated) and stated <= LASTING and av.Codec(video.stream.name, "w").name == codec.name
    except ValueError:
        return False
