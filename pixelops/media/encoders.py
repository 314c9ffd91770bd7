"""Choosing a video encoder and a pixel layout that lose nothing that the input has."""

from __future__ import annotations

import os
from dataclasses import dataclass

import av

from pixelops.media.formats import Format
from pixelops.media.frames import has_alpha
from pixelops.support.errors import PictureError

NAMES = {"h264": "libx264", "hevc": "libx265", "vp9": "libvpx-vp9", "av1": "libsvtav1", "prores": "prores_ks"}
WITH_ALPHA = ("prores", "ffv1", "vp9")
LOSSLESS = ("ffv1", "huffyuv", "ffvhuff", "utvideo", "rawvideo", "png", "qtrle")

os.environ.setdefault("SVT_LOG", "1")  # the only way to keep the AV1 encoder's banner off the terminal


@dataclass(frozen=True)
class Encoder:
    name: str
    layout: str
    notes: list[str]  # how it differs from the input

    def options(self, quality: int) -> dict[str, str]:
        factor = 14 + 0.37 * (100 - quality)  # 95 gives x264's 16, at which no loss can be seen; 1 gives its worst
        return {  # the frames that an encoder looks ahead over are encoded after the device has finished
            "libx264": {"crf": f"{factor:.1f}", "preset": "fast", "rc-lookahead": "10"},
            "libx265": {"crf": f"{factor:.1f}", "preset": "fast", "x265-params": "log-level=none"},
            "libvpx-vp9": {"crf": f"{factor * 1.23:.0f}", "cpu-used": "4", "row-mt": "1"},
            "libsvtav1": {"crf": f"{factor * 1.23:.0f}"},
        }.get(self.name, {})


def holds_alpha(layout: av.VideoFormat) -> bool:
    return has_alpha(len(layout.components))


def choose(format: Format, own: str, source: av.VideoFormat, shape: tuple[int, ...], bits: int) -> Encoder:
    """The input's `own` codec and `source` layout if they can hold `shape` and `bits`, or else the nearest."""
    alpha = has_alpha(shape[2])
    preferred = "ffv1" if own in LOSSLESS else own
    for codec in sorted(format.codecs, key=lambda codec: codec != preferred):
        name = NAMES.get(codec, codec)
        if name not in av.codecs_available or (alpha and (codec not in WITH_ALPHA or format.muxer == "mp4")):
            continue
        layouts = [layout for layout in av.Codec(name, "w").video_formats or () if _holds(layout, shape, bits, codec)]
        if layouts:
            best = min(layouts, key=lambda layout: _distance(layout, source))
            notes = [f"its {own} video becomes {codec}."] * (codec != own)
            notes += [f"its {source.name} pixels become {best.name}."] * (_chroma(best) != _chroma(source))
            return Encoder(name, best.name, notes)
    lost = "transparency" if alpha else f"{bits} bits a channel"
    raise PictureError(f"{format.name} cannot hold {shape[1]}x{shape[0]} video with {lost}. Add --format mkv.")


def _depth(layout: av.VideoFormat) -> int:
    return layout.components[0].bits


def _chroma(layout: av.VideoFormat) -> tuple[int, int]:
    """How many pixels share a colour sample, down and across."""
    return 4 // layout.chroma_height(4), 4 // layout.chroma_width(4)


def _holds(layout: av.VideoFormat, shape: tuple[int, ...], bits: int, codec: str) -> bool:
    down, across = _chroma(layout)
    whole = codec not in ("h264", "hevc") or not (shape[0] % down or shape[1] % across)
    channels = 4 if has_alpha(shape[2]) else 3
    alpha_is_kept = channels == 3 or codec != "vp9" or layout.name == "yuva420p"  # libvpx's others are experimental
    return whole and alpha_is_kept and len(layout.components) == channels and bits <= _depth(layout) <= 16


def _distance(layout: av.VideoFormat, source: av.VideoFormat) -> tuple[int, ...]:
    excess = [ours - theirs for ours, theirs in zip(_chroma(layout), _chroma(source), strict=True)]
    unusual = not layout.name.startswith(("yuv4", "yuva", "gbr", "bgr"))
    return unusual, max(excess) > 0, _depth(layout), layout.is_rgb != source.is_rgb, abs(sum(excess))
