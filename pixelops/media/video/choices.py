"""Choosing a video encoder and a pixel layout that lose nothing that the input has."""

from __future__ import annotations

import os
from collections.abc import Iterator

import av

from pixelops.media.formats import Format
from pixelops.media.frames import has_alpha
from pixelops.media.video.colour import channels_of, depth_of, is_grey, is_rgb
from pixelops.support.errors import InputError

NAMES = {"h264": "libx264", "hevc": "libx265", "vp9": "libvpx-vp9", "av1": "libsvtav1", "prores": "prores_ks"}
NAMES |= {"h265": "libx265", "vp8": "libvpx", "mpeg2": "mpeg2video"}
SCALED_QUALITY = ("mpeg1video", "mpeg2video", "mpeg4", "wmv2", "mjpeg", "flv")

os.environ.setdefault("SVT_LOG", "1")  # the only way to keep the AV1 encoder's banner off the terminal


def named(name: str) -> av.Codec:
    """The encoder that `--codec` names."""
    try:
        if (codec := av.Codec(NAMES.get(name.lower(), name.lower()), "w")).type == "video":
            return codec
    except ValueError:
        pass
    raise InputError(f"There is no video encoder {name!r}. Choose {', '.join(NAMES)}, ffv1 or another of FFmpeg's.")


def options(codec: av.Codec, quality: int) -> dict[str, str]:
    factor = 14 + 0.37 * (100 - quality)  # 95 gives x264's 16, at which no loss can be seen; 1 gives its worst
    if codec.name in SCALED_QUALITY:
        step = str(round(1 + 0.2 * (100 - quality)))
        return {"qmin": step, "qmax": step, "b": "200M", "bt": "200M"}
    return {  # the frames that an encoder looks ahead over are encoded after the device has finished
        "libx264": {"crf": f"{factor:.1f}", "preset": "fast", "rc-lookahead": "10"},
        "libx265": {"crf": f"{factor:.1f}", "preset": "fast", "x265-params": "log-level=none", "a53cc": "1"},
        "libvpx-vp9": {"crf": f"{factor * 1.23:.0f}", "cpu-used": "4", "row-mt": "1"},
        "libvpx": {"crf": f"{factor / 2:.0f}", "b": "200M", "auto-alt-ref": "0"},
        "libsvtav1": {"crf": f"{factor * 1.23:.0f}"},
    }.get(codec.name, {})


def candidates(format: Format, own: av.Codec) -> Iterator[av.Codec]:
    """A container's encoders, the input's own first. A lossless video stays so."""
    first = [own.canonical_name] if own.canonical_name in format.codecs else []
    if own.lossless and not own.lossy:
        first = ["ffv1"] if "ffv1" in format.codecs else [own.canonical_name] * (format.muxer == "mov")
    for name in dict.fromkeys([*first, *format.codecs]):
        try:
            yield named(name)
        except InputError:  # this build of FFmpeg lacks it
            continue


def layout_for(codec: av.Codec, source: av.VideoFormat, shape: tuple[int, ...], bits: int) -> av.VideoFormat | None:
    """The `source` layout if it can hold `shape` and `bits`, or else the nearest that the encoder takes."""
    channels = 4 if has_alpha(shape[2]) else 1 if shape[2] == 1 and is_grey(source) else 3
    layouts = codec.video_formats or [layout for layout in named("ffv1").video_formats or () if not layout.is_rgb]
    fit = [
        layout
        for layout in layouts
        if channels_of(layout) in (channels, max(channels, 3))
        and layout.components
        and not layout.has_palette
        and bits <= min(component.bits for component in layout.components) <= 16
        and _holds(codec, layout, shape)
    ]
    return min(fit, key=lambda layout: _distance(layout, source, channels), default=None)


def sharing(layout: av.VideoFormat) -> tuple[int, int]:
    """How many pixels share a colour sample, down and across."""
    return 4 // layout.chroma_height(4), 4 // layout.chroma_width(4)


def _holds(codec: av.Codec, layout: av.VideoFormat, shape: tuple[int, ...]) -> bool:
    down, across = sharing(layout)
    if codec.canonical_name in ("h264", "hevc"):
        return not (shape[0] % down or shape[1] % across or channels_of(layout) == 4)
    return channels_of(layout) < 4 or codec.canonical_name != "vp9" or layout.name == "yuva420p"  # others are unsafe


def _distance(layout: av.VideoFormat, source: av.VideoFormat, channels: int) -> tuple[int, ...]:
    excess = [ours - theirs for ours, theirs in zip(sharing(layout), sharing(source), strict=True)]
    unusual = not layout.name.startswith(("yuv4", "yuva", "gbr", "bgr", "gray"))
    kind = is_rgb(layout) != is_rgb(source)
    return channels_of(layout) != channels, unusual, max(excess) > 0, kind, depth_of(layout), abs(sum(excess))
