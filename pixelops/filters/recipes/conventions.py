"""What a model's numbers mean: its ranges and its order of colours, from flags, metadata and a probe picture."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pixelops.filters.recipes.ends import End
from pixelops.filters.recipes.options import RANGES, Options
from pixelops.support.errors import InputError

IMAGENET = "0.485,0.456,0.406/0.229,0.224,0.225"
# Ranges of a result that no gain and offset describe. minmax stretches what it finds to 0..1.
CURVES = ("sigmoid", "minmax", "sigmoid,minmax", "classes")
NOMINAL_RANGES = {  # ONNX's Image.NominalPixelRange
    "normalized_0_1": "0..1",
    "nominalrange_0_255": "0..255",
    "normalized_1_1": "-1..1",
    "nominalrange_16_235": "16..235",
}


class GuessWarning(UserWarning):
    """The probe has overruled a model's range. `Filter.summary` says so too."""


class Range(NamedTuple):
    """A model's value is `gain * pixel + offset`, for a pixel in 0..1. Each has one number, or one a channel."""

    name: str
    gain: tuple[float, ...]
    offset: tuple[float, ...]
    curve: str = ""  # one of `CURVES`, which gives the pixel instead

    @classmethod
    def parse(cls, text: str, flag: str = "", channels: int = 3) -> Range:
        if flag == "--output-range" and text in CURVES:
            return cls(text, (1,), (0,), text)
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
        curves = ", or sigmoid, minmax or classes" * (flag == "--output-range")
        raise InputError(f"{flag} takes {RANGES}, for {channels} channel{'s' * (channels > 1)}{curves}; not {text!r}.")

    def factors(self, inverse: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """What to multiply a picture by, and then add, to reach this range or to come back from it."""
        gain, offset = (np.array(values, np.float32).reshape(-1, 1, 1) for values in (self.gain, self.offset))
        return (1 / gain, -offset / gain) if inverse else (gain, offset)


UNIT, BYTES, SIGNED = map(Range.parse, ("0..1", "0..255", "-1..1"))
SIGMOID, MINMAX = (Range.parse(text, "--output-range") for text in ("sigmoid", "minmax"))


class Choice(NamedTuple):
    range: Range
    reason: str  # "given", "recipe", "name", "metadata", "type", "assumed" or "probed"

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
        cls, flags: Options, recipe: Options, metadata: Mapping[str, str], source: End, result: End
    ) -> Conventions:
        """From flags, else the recipe, else ONNX's image metadata, else RGB in 0..1."""
        metadata = {key.lower(): value.lower() for key, value in metadata.items()}
        nominal = NOMINAL_RANGES.get(metadata.get("image.nominalpixelrange", ""))
        told = {"given": flags, "recipe": recipe}

        def choose(end: End, field: str) -> Choice:
            for reason, options in told.items():
                if (text := getattr(options, field)) is not None:
                    return Choice(Range.parse(text, "--" + field.replace("_", "-"), end.channels), reason)
            if end.dtype == np.uint8:
                return Choice(BYTES, "type")
            if end.channels < min(source.channels, 3):  # a mask is no picture
                return Choice(MINMAX, "name") if "depth" in end.name.lower() else Choice(UNIT, "assumed")
            return Choice(Range.parse(nominal), "metadata") if nominal else Choice(UNIT, "assumed")

        ends = choose(source, "input_range"), choose(result, "output_range")
        for reason, options in told.items():
            if options.channel_order:
                return cls(*ends, options.channel_order, reason)
        declared = metadata.get("image.bitmappixelformat", "")[:3]
        return cls(*ends, declared, "metadata") if declared in ("rgb", "bgr") else cls(*ends)
