"""Runs a model on a small made-up picture, to see whether the ranges that it is thought to have are sane."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from pixelops.filters.recipes.conventions import BYTES, MINMAX, SIGMOID, SIGNED, UNIT, Choice, Conventions, Range
from pixelops.support.errors import ModelError

LARGEST_LOGIT = 200


def probe_picture(size: Sequence[int], channels: int) -> np.ndarray:
    """Gradients and hard edges, clear of black and white, as NCHW. A fourth channel is opaque alpha."""
    y, x = np.ogrid[0 : 1 : size[0] * 1j, 0 : 1 : size[1] * 1j]
    disc = np.hypot(x - 0.5, y - 0.5) < 0.3
    ramps = np.stack(np.broadcast_arrays(x, y, (x + y) / 2))[:channels]
    colours = 0.08 + 0.82 * np.where(disc, 1 - ramps, ramps)
    return np.pad(colours, [(0, channels - len(colours)), (0, 0), (0, 0)], constant_values=1).astype(np.float32)[None]


class Look(NamedTuple):
    """How a probe's result looks, once read in some range."""

    stray: float  # the share of values far outside 0..1: sharpening overshoots, and brightening saturates
    negative: float  # the share far below black
    clipped: float  # the share that is black or white
    contrast: float
    likeness: float  # its correlation with the probe, whichever the sign

    @classmethod
    def at(cls, result: np.ndarray, probe: np.ndarray) -> Look:
        if not np.isfinite(result).all():
            return cls(1, 1, 1, 0, 0)
        result, probe = result[:, :3], probe[:, :3]
        seen = result.clip(0, 1).astype(float)
        stray, clipped = np.mean((result < -0.25) | (result > 1.5)), np.mean(np.abs(seen - 0.5) > 0.49)
        expected = probe_picture(seen.shape[2:], probe.shape[1])
        a, b = (x - x.mean(axis=(2, 3), keepdims=True) for x in np.broadcast_arrays(seen, expected))
        likeness = abs(np.mean(a * b)) / (a.std() * b.std() + 1e-9)
        return cls(float(stray), float(np.mean(result < -0.4)), float(clipped), seen.std(axis=(2, 3)).max(), likeness)

    @property
    def convincing(self) -> bool:
        return self.stray < 0.15 and self.clipped < 0.6 and self.contrast > 0.04


def _range_of_map(values: np.ndarray, ends_in_tanh: bool, cutout: bool) -> Range | None:
    """Of one channel that does not lie in 0..1. There is no telling what it should look like, so its ends decide."""
    low, high = values.min(), values.max()
    if not np.isfinite([low, high]).all() or (low >= -0.25 and high <= 1.5):
        return None
    if low < -0.25:
        return SIGNED if ends_in_tanh else SIGMOID if max(-low, high) < LARGEST_LOGIT else MINMAX
    if cutout:  # so it is no depth
        return BYTES if 32 < high <= 255 else SIGMOID
    return BYTES if 128 < high <= 255 else MINMAX


def checked(
    stated: Conventions,
    run: Callable[[np.ndarray], np.ndarray],
    probe: np.ndarray,
    mask: bool,
    ends_in_tanh: bool,
    cutout: bool,
) -> Conventions:
    """`stated`, unless what `run` makes of the probe clearly refutes it. Flags are never overruled.

    The best-looking range is not always the right one, so a sane result settles the matter.
    """

    @cache
    def raw(source: Range) -> np.ndarray:
        gain, offset = source.factors()
        return run(probe * gain + offset)

    def look(source: Range, result: Range) -> Look:
        gain, offset = result.factors(inverse=True)
        return Look.at(raw(source) * gain + offset, probe)

    def overruled(*ranges: Range) -> Conventions:
        pairs = zip((stated.source, stated.result), ranges, strict=True)
        source, result = (old if old.range[1:] == new[1:] else Choice(new, "probed") for old, new in pairs)
        return Conventions(source, result, stated.order, stated.order_reason)

    source, result = stated.source.range, stated.result.range
    free = [choice.reason not in ("given", "recipe", "type") for choice in (stated.source, stated.result)]
    if result.curve:  # any numbers make a picture then
        return stated
    first = look(source, result)
    if mask and free[1] and (other := _range_of_map(raw(source), ends_in_tanh, cutout)):
        return overruled(source, other)
    # Tanh gives -1..1, though a few models use only its upper half. Those gain nothing from a signed input.
    if ends_in_tanh and stated.result.reason == "assumed" and not mask:
        if source[1:] == SIGNED[1:]:
            return overruled(source, SIGNED)
        if free[0] and (signed := look(SIGNED, SIGNED)).convincing and signed.likeness > first.likeness + 0.02:
            return overruled(SIGNED, SIGNED)
    # An edge detector's result is negative too, but unlike the picture. A mask may be empty: the probe shows no one.
    signed_picture = first.negative > 0.06 and first.likeness > 0.7
    if first.stray <= 0.2 and not signed_picture and (mask or first.contrast > 0.004):
        return stated
    if not free[1] and first.stray < 0.9 and first.clipped < 0.99:
        return stated

    sources = [source, BYTES, SIGNED] if free[0] else [source]
    results = [result, BYTES, SIGNED, UNIT] if free[1] else [result]
    pairs = [(a, b) for a in dict.fromkeys(sources) for b in dict.fromkeys([a, *results] if free[1] else results)]
    pairs = [(a, b) for a, b in pairs if max(len(b.gain), len(b.offset)) <= raw(a).shape[1]]
    pairs.sort(key=lambda pair: pair[0] != pair[1])  # most models give what they take
    looks = {pair: found for pair in pairs if (found := look(*pair)).convincing}
    if mask or not looks:
        raise ModelError(
            f"it turns a picture in {source.name} into values in {raw(source).min():.3g}..{raw(source).max():.3g}, "
            f"which is no picture in {result.name}. Say what it takes and gives, with --input-range and --output-range"
        )
    scores = {pair: found.likeness - found.clipped for pair, found in looks.items()}
    return overruled(*next(pair for pair, score in scores.items() if score > max(scores.values()) - 0.15))
