"""What a model's numbers mean: its ranges and its order of colours, from flags, metadata and a probe picture."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from pixelops.filters.recipes.options import RANGES, Options
from pixelops.support.errors import InputError, ModelError

IMAGENET = "0.485,0.456,0.406/0.229,0.224,0.225"
NOMINAL_RANGES = {  # ONNX's Image.NominalPixelRange
    "normalized_0_1": "0..1",
    "nominalrange_0_255": "0..255",
    "normalized_1_1": "-1..1",
    "nominalrange_16_235": "16..235",
}


class Range(NamedTuple):
    """A model's value is `gain * pixel + offset`, for a pixel in 0..1. Each has one number, or one a channel."""

    name: str
    gain: tuple[float, ...]
    offset: tuple[float, ...]

    @classmethod
    def parse(cls, text: str, flag: str = "", channels: int = 3) -> Range:
        try:
            if ".." in text:
                low, high = np.array(text.split(".."), float)[:, None]
                gain, offset = high - low, low
            else:
                halves = (IMAGENET if text == "imagenet" else text).split("/")
                mean, deviation = (np.array(half.split(","), float) for half in halves)
                with np.errstate(all="ignore"):
                    # Statistics above 1 are those of bytes.
                    gain, offset = (255 if max(*mean, *deviation) > 1 else 1) / deviation, -mean / deviation
            if {len(gain), len(offset)} <= {1, channels} and gain.all() and np.isfinite([*gain, *offset]).all():
                return cls(text, tuple(gain), tuple(offset))
        except (ValueError, TypeError):
            pass
        raise InputError(f"{flag} takes {RANGES}, for {channels} channel{'s' * (channels > 1)}; not {text!r}.")

    def factors(self, inverse: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """What to multiply planes by, and then add, to reach this range or to come back from it."""
        gain, offset = (np.array(values, np.float32).reshape(-1, 1, 1) for values in (self.gain, self.offset))
        return (1 / gain, -offset / gain) if inverse else (gain, offset)


UNIT, BYTES, SIGNED = map(Range.parse, ("0..1", "0..255", "-1..1"))


class Choice(NamedTuple):
    range: Range
    reason: str  # "given", "metadata", "type", "assumed" or "probed"

    def __str__(self) -> str:
        return f"{self.range.name} ({self.reason})"


@dataclass(frozen=True)
class Conventions:
    source: Choice
    result: Choice
    order: str = "rgb"
    order_reason: str = "assumed"

    @classmethod
    def stated(
        cls, options: Options, metadata: Mapping[str, str], channels: Sequence[int], in_bytes: Sequence[bool]
    ) -> Conventions:
        """From flags, else ONNX's image metadata, else RGB in 0..1. The lists describe the input and the output."""
        metadata = {key.lower(): value.lower() for key, value in metadata.items()}
        nominal = NOMINAL_RANGES.get(metadata.get("image.nominalpixelrange", ""))

        def choose(end: int, given: str | None, flag: str) -> Choice:
            if given is not None:
                return Choice(Range.parse(given, flag, channels[end]), "given")
            if in_bytes[end]:
                return Choice(BYTES, "type")
            if nominal and channels[end] >= channels[0]:  # a mask is no picture
                return Choice(Range.parse(nominal), "metadata")
            return Choice(UNIT, "assumed")

        ends = choose(0, options.input_range, "--input-range"), choose(1, options.output_range, "--output-range")
        declared = metadata.get("image.bitmappixelformat", "")[:3]
        if options.channel_order:
            return cls(*ends, options.channel_order, "given")
        return cls(*ends, declared, "metadata") if declared in ("rgb", "bgr") else cls(*ends)


def probe_picture(size: Sequence[int], channels: int) -> np.ndarray:
    """Gradients and hard edges, clear of black and white, as planes."""
    y, x = np.ogrid[0 : 1 : size[0] * 1j, 0 : 1 : size[1] * 1j]
    disc = np.hypot(x - 0.5, y - 0.5) < 0.3
    ramps = np.stack(np.broadcast_arrays(x, y, (x + y) / 2))[:channels]
    return (0.08 + 0.82 * np.where(disc, 1 - ramps, ramps)).astype(np.float32)[None]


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
        seen = result.clip(0, 1).astype(float)
        stray, clipped = np.mean((result < -0.25) | (result > 1.5)), np.mean(np.abs(seen - 0.5) > 0.49)
        expected = probe_picture(seen.shape[2:], probe.shape[1])
        a, b = (x - x.mean(axis=(2, 3), keepdims=True) for x in np.broadcast_arrays(seen, expected))
        likeness = abs(np.mean(a * b)) / (a.std() * b.std() + 1e-9)
        return cls(float(stray), float(np.mean(result < -0.4)), float(clipped), seen.std(axis=(2, 3)).max(), likeness)

    @property
    def convincing(self) -> bool:
        return self.stray < 0.15 and self.clipped < 0.6 and self.contrast > 0.04


def checked(
    stated: Conventions, run: Callable[[np.ndarray], np.ndarray], probe: np.ndarray, mask: bool, ends_in_tanh: bool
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
    free = [choice.reason not in ("given", "type") for choice in (stated.source, stated.result)]
    first = look(source, result)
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
    if mask:  # there is no telling what a mask should look like, so only bytes are recognised
        looks = {(source, BYTES): first} if free[1] and raw(source).min() >= 0 and 32 < raw(source).max() <= 255 else {}
    if not looks:
        raise ModelError(
            f"it turns a picture in {source.name} into values in {raw(source).min():.3g}..{raw(source).max():.3g}, "
            f"which is no picture in {result.name}. Say what it takes and gives, with --input-range and --output-range"
        )
    scores = {pair: found.likeness - found.clipped for pair, found in looks.items()}
    return overruled(*next(pair for pair, score in scores.items() if score > max(scores.values()) - 0.15))
