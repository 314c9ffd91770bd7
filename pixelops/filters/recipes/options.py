"""The picture options: `Filter`'s keywords and the flags of `pixelops filter`. Nothing slow is imported here."""

from __future__ import annotations

import argparse
import math
import re
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from pixelops.support.errors import InputError

RANGES = "0..1, 0..255, -1..1, imagenet, or MEAN/DEVIATION as in 0.5,0.4,0.4/0.2,0.2,0.2"


def option(default: Any, help: str, **argument: Any) -> Any:
    """A field whose metadata are the keywords of argparse's `add_argument`."""
    return field(default=default, metadata={"help": help, **argument})


@dataclass(frozen=True)
class Options:
    input_range: str | None = option(None, f"the values that the model takes: {RANGES}", metavar="RANGE")
    output_range: str | None = option(None, "the values that the model gives, in the same forms", metavar="RANGE")
    channel_order: str | None = option(None, "the model's order of colours", choices=("rgb", "bgr"))
    model_output: str | None = option(None, "which output is the picture, if the model has several", metavar="NAME")
    cutout: bool = option(False, "make a mask the picture's alpha, instead of a grey picture", action="store_true")
    scale: float | None = option(None, "resample the result to this many times the input's size", type=float)
    size: str | tuple[int | None, int | None] | None = option(
        None, "resample the result to this size; 1920x or x1080 keeps its proportions", metavar="WxH"
    )
    strength: float = option(1.0, "how much of each model's effect to apply: 0 is none, 1 is all", type=float)
    average: bool = option(False, "average over the 8 flips and rotations: cleaner, but slower", action="store_true")
    tile: int | None = option(
        None, "the side of a tile, without its overlap (default: from --memory)", type=int, metavar="N"
    )
    memory: float = option(512, "the megabytes of GPU memory to work in (default: 512)", type=float, metavar="MB")

    def __post_init__(self) -> None:
        for name, kind in (("scale", Real), ("tile", Integral), ("memory", Real)):
            value = getattr(self, name)
            if not ((value is None and name != "memory") or (isinstance(value, kind) and 0 < float(value) < math.inf)):
                raise InputError(f"--{name} takes a positive {'whole ' * (kind is Integral)}number, not {value!r}.")
        if not (isinstance(self.strength, Real) and 0 <= self.strength < math.inf):
            raise InputError(f"--strength takes a number from 0 up, not {self.strength!r}.")
        if self.channel_order not in (None, "rgb", "bgr"):
            raise InputError(f"--channel-order takes rgb or bgr, not {self.channel_order!r}.")
        if any(self._sides()) and self.scale:
            raise InputError("Give either --scale or --size, not both.")

    def result_size(self, width: int, height: int) -> tuple[int, int] | None:
        """The width and height that `scale` or `size` asks for, for an input of this size."""
        wide, high = self._sides()
        scale = wide / width if wide else high / height if high else self.scale
        return (wide or max(round(width * scale), 1), high or max(round(height * scale), 1)) if scale else None

    def _sides(self) -> tuple[int, int]:
        """Those of `size`, with 0 for one that is left open."""
        if self.size is None:
            return 0, 0
        pair = isinstance(self.size, tuple | list)
        text = "x".join("" if side is None else str(side) for side in self.size) if pair else str(self.size)
        match = re.fullmatch(r"([1-9][0-9]{0,8})?[xX]([1-9][0-9]{0,8})?", text)
        if not match or not any(match.groups()):
            raise InputError(f"--size takes a width and a height, as in 1920x1080, 1920x or x1080, not {self.size!r}.")
        return int(match[1] or 0), int(match[2] or 0)


def add_flags(group: argparse._ActionsContainer) -> None:
    """One flag for each field of `Options`, whose value goes under the field's name."""
    for each in fields(Options):
        keywords = dict(each.metadata)
        flag = keywords.pop("flag", "--" + each.name.replace("_", "-"))
        group.add_argument(flag, dest=each.name, default=each.default, **keywords)
