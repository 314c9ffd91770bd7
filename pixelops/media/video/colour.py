"""A video's samples to RGB and back, by FFmpeg's filters."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import av
import numpy as np

from pixelops.media.frames import has_alpha, strips
from pixelops.media.video.graphs import filtered

RGB, BT709, UNSTATED, BT601, YCGCO, BT2020 = 0, 1, 2, 6, 8, 9  # matrices, as ITU-T H.273 numbers them
LIMITED, FULL = 1, 2  # ranges
LEFT, CENTRE = 1, 2  # sitings: where a colour sample lies among the pixels that share it
# The default rounds down, which would darken a picture on each pass.
EXACT = "bicubic+full_chroma_int+full_chroma_inp+accurate_rnd"
# At full range FFmpeg gives 10-bit white as 1023 << 6, but takes 255 << 8 for white on the way back.
DEEP_FULL_RANGE_GAIN = np.float32((255 << 8) / (1023 << 6))
TO_YCGCO = np.array([[0.25, -0.25, 0.5], [0.5, 0.5, 0], [0.25, -0.25, -0.5]], np.float32)  # which `scale` lacks
NEUTRAL = np.array([0, 32768, 32768], np.float32)


@dataclass(frozen=True)
class Colour:
    """What a frame's samples mean."""

    matrix: int
    range: int
    siting: int

    @staticmethod
    def of(frame: av.VideoFrame) -> Colour:
        """What the frame leaves unstated is taken as players take it."""
        if is_rgb(frame.format):
            return Colour(RGB, FULL, LEFT)
        full = frame.color_range == FULL or frame.format.name.startswith("yuvj") or is_grey(frame.format)
        matrix = frame.colorspace if states_matrix(frame) else usual_matrix(frame.width, frame.height)
        return Colour(matrix, FULL if full else LIMITED, frame.chroma_location or (CENTRE if full else LEFT))

    @property
    def known_matrix(self) -> int:
        """The nearest that `scale` has. It lacks those after BT.2020's usual one, which are all for wide gamuts."""
        return BT709 if self.matrix in (RGB, YCGCO) else min(self.matrix, BT2020)


def usual_matrix(width: int, height: int) -> int:
    return BT709 if width >= 1280 or height > 576 else BT601


def states_matrix(frame: av.VideoFrame) -> bool:
    return frame.colorspace not in (RGB, UNSTATED, 3)


def is_rgb(layout: av.VideoFormat) -> bool:
    return layout.is_rgb or layout.has_palette


def is_grey(layout: av.VideoFormat) -> bool:
    return len(layout.components) < 3 and not layout.has_palette


def has_floats(layout: av.VideoFormat) -> bool:
    return "f16" in layout.name or "f32" in layout.name


def channels_of(layout: av.VideoFormat) -> int:
    return 3 if layout.has_palette else 4 if has_alpha(len(layout.components)) else len(layout.components)


def depth_of(layout: av.VideoFormat) -> int:
    return max(8, *(component.bits for component in layout.components))


def recoded(frame: av.VideoFrame, given: Colour, layout: str, wanted: Colour, then: str = "null") -> av.VideoFrame:
    """The frame in another layout and colour."""
    sides = (
        f"{side}_color_matrix={colour.known_matrix}:{side}_range={colour.range}:{side}_chroma_loc={colour.siting}"
        for side, colour in (("in", given), ("out", wanted))
    )
    untagged = f"setparams=colorspace={RGB if is_rgb(frame.format) else given.known_matrix}:range={given.range}"
    return filtered(frame, f"{untagged},scale=flags={EXACT}:{':'.join(sides)},format={layout},{then}")


def to_pixels(frame: av.VideoFrame, colour: Colour, channels: int, bits: int) -> np.ndarray:
    if colour.matrix != YCGCO or channels < 3:
        layout = _layout(channels, bits)
        by_planes = layout == "rgb24" and colour.matrix != RGB  # the same result, in under half the time
        rgb = recoded(
            frame, colour, "gbrp" if by_planes else layout, replace(colour, range=FULL), f"scale,format={layout}"
        )
        return np.ascontiguousarray(np.atleast_3d(rgb.to_ndarray()))
    pixels = np.dstack(planes(recoded(frame, colour, "yuva444p16le", replace(colour, range=FULL)))[:channels])
    pixels[..., :3] = ((pixels[..., :3] - NEUTRAL) @ np.linalg.inv(TO_YCGCO)).round().clip(0, 65535)
    return pixels if bits > 8 else (pixels >> 8).astype(np.uint8)


def from_pixels(pixels: np.ndarray, layout: str, colour: Colour) -> av.VideoFrame:
    deep, target = pixels.itemsize > 1, av.VideoFormat(layout)
    if pixels.shape[2] < 3 and not (pixels.shape[2] == 1 and is_grey(target)):
        pixels = pixels[..., [0, 0, 0, 1][: pixels.shape[2] + 2]]
    height, width, channels = pixels.shape
    if colour.matrix == YCGCO and channels > 2:
        frame = av.VideoFrame(width, height, "yuva444p16le" if channels == 4 else "yuv444p16le")
        samples = pixels * np.float32(1 if deep else 257)
        samples[..., :3] = samples[..., :3] @ TO_YCGCO + NEUTRAL
        for plane, values in zip(planes(frame), np.moveaxis(samples, 2, 0), strict=True):
            plane[...] = values.round().clip(0, 65535)
    else:
        if deep and colour.range == FULL and colour.matrix != RGB and channels > 2:
            pixels = pixels.copy()
            pixels[..., :3] = np.rint(pixels[..., :3] * DEEP_FULL_RANGE_GAIN)
        packed = np.ascontiguousarray(pixels if channels > 1 else pixels[..., 0])
        frame = av.VideoFrame.from_numpy_buffer(packed, _layout(channels, 8 * pixels.itemsize))
    return recoded(frame, replace(colour, range=FULL), layout, colour)


def restore(result: av.VideoFrame, source: av.VideoFrame, returned: av.VideoFrame) -> None:
    """Give `result` what `source` loses on a trip to RGB and back, from which it comes as `returned`.

    RGB has no room for levels beyond the legal range, and resampling softens colour. Each sample gets its loss back,
    less the amount by which the filter changed it: so noise that was removed stays away. All three share a layout.
    """
    bits = depth_of(result.format)
    wide, middle = (np.int16, 1 << 7) if bits == 8 else (np.int32, 1 << 15)
    resized = (result.width, result.height) != (source.width, source.height)
    slight = resized << (bits - 7)  # two levels, which resizing changes anyway
    for plane, first, back in zip(*map(planes, (result, source, returned)), strict=True):
        gains, seen, any_gain = np.full(first.shape, middle, first.dtype), None, False
        for rows in strips(*first.shape):
            loss = np.subtract(first[rows], back[rows], dtype=wide)
            if max(loss.max(), -loss.min()) > slight:
                seen = _resized(plane, first.shape, "area") if seen is None else seen
                change = np.abs(np.subtract(seen[rows], back[rows], dtype=wide))
                loss -= np.minimum(np.maximum(loss, -change), change)
                if not resized:
                    plane[rows] = (loss + plane[rows]).clip(0, 2**bits - 1)
                elif max(loss.max(), -loss.min()) > slight:
                    gains[rows] = loss.clip(-middle, middle - 1) + middle  # as a picture, which can be resized
                    any_gain = True
        if not any_gain:
            continue
        gains = _resized(gains, plane.shape, "bilinear")
        for rows in strips(*plane.shape):
            if gains[rows].min() != middle or gains[rows].max() != middle:
                total = np.add(plane[rows], gains[rows], dtype=wide)
                total -= middle
                plane[rows] = total.clip(0, 2**bits - 1, out=total)


def planes(frame: av.VideoFrame) -> list[np.ndarray]:
    """Views of a frame's channels, in order: luma or red first. Packed integers are not for this."""
    layout = frame.format
    frame = filtered(frame, "copy") if frame.planes[0].line_size < 0 else frame  # it is stored upside down
    kind = np.dtype(
        f"{'>' if layout.is_big_endian else '<'}{'f' if has_floats(layout) else 'u'}{-(-depth_of(layout) // 8)}"
    )
    parts, step = layout.components, kind.itemsize * len(layout.components) // len(frame.planes)
    found: list[tuple[Any, int]] = [(frame.planes[part.plane], part.index * kind.itemsize % step) for part in parts]
    return [np.ndarray((each.height, each.width), kind, each, start, (each.line_size, step)) for each, start in found]


def _resized(plane: np.ndarray, shape: tuple[int, ...], method: str) -> np.ndarray:
    if plane.shape == shape:
        return plane
    grey = av.VideoFrame.from_numpy_buffer(plane, _layout(1, 8 * plane.itemsize))
    return planes(filtered(grey, f"scale={shape[1]}:{shape[0]}:flags={method}"))[0]


def _layout(channels: int, bits: int) -> str:
    return {1: ("gray", "gray16le"), 3: ("rgb24", "rgb48le"), 4: ("rgba", "rgba64le")}[channels][bits > 8]
