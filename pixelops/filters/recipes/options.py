"""The picture options: `Filter`'s keywords and the flags of `pixelops filter`. Nothing slow is imported here."""

from __future__ import annotations

import argparse
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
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
    output_range: str | None = option(
        None, "the values that the model gives: in the same forms, or sigmoid, minmax or classes", metavar="RANGE"
    )
    channel_order: str | None = option(None, "the model's order of colours", choices=("rgb", "bgr"))
    model_output: str | None = option(None, "which output is the picture, if the model has several", metavar="NAME")
    inputs: Mapping[str, Any] | Sequence[str] | None = option(
        None,
        "a further input: a number, several with commas, a picture's file, or noise",
        flag="--input",
        action="append",
        metavar="NAME=VALUE",
    )
    state: Mapping[str, str] | Sequence[str] | None = option(
        None, "an input that gets this output of the frame before", action="append", metavar="INPUT=OUTPUT"
    )
    mask: object = option(None, "a picture that is white where the model is to fill in", metavar="FILE_OR_FOLDER")
    work_size: str | tuple[int, int] | None = option(
        None, "run the model at this size, and bring its effect back to the picture's", metavar="WxH"
    )
    cutout: bool | None = option(
        None, "make a mask the picture's alpha, instead of a grey picture", action=argparse.BooleanOptionalAction
    )
    alpha: str | None = option(
        None, "what enlarges alpha (default: the model, but for a game's pictures)", choices=("model", "resample")
    )
    scale: float | None = option(None, "resample the result to this many times the input's size", type=float)
    size: str | tuple[int | None, int | None] | None = option(
        None, "resample the result to this size; 1920x or x1080 keeps its proportions", metavar="WxH"
    )
    strength: float = option(1.0, "how much of each model's effect to apply: 0 is none, 1 is all", type=float)
    average: bool = option(False, "average over the 8 flips and rotations: cleaner, but slower", action="store_true")
    tile: int | None = option(
        None, "the side of a tile, without its overlap (default: from --memory)", type=int, metavar="N"
    )
    memory: float | None = option(
        None,
        "the megabytes of GPU memory to work in (default: 512, or more where that is needed)",
        type=float,
        metavar="MB",
    )

    def __post_init__(self) -> None:
        for name, kind in (("scale", Real), ("tile", Integral), ("memory", Real)):
            value = getattr(self, name)
            if not (value is None or (isinstance(value, kind) and 0 < float(value) < math.inf)):
                raise InputError(f"--{name} takes a positive {'whole ' * (kind is Integral)}number, not {value!r}.")
        if not (isinstance(self.strength, Real) and 0 <= self.strength < math.inf):
            raise InputError(f"--strength takes a number from 0 up, not {self.strength!r}.")
        if self.channel_order not in (None, "rgb", "bgr"):
            raise InputError(f"--channel-order takes rgb or bgr, not {self.channel_order!r}.")
        if self.alpha not in (None, "model", "resample"):
            raise InputError(f"--alpha takes model or resample, not {self.alpha!r}.")
        if self.cutout not in (None, True, False):
            raise InputError(f"cutout is True or False, not {self.cutout!r}.")
        if any(_sides(self.size, "--size")) and self.scale:
            raise InputError("Give either --scale or --size, not both.")
        if self.work_size is not None and not all(_sides(self.work_size, "--work-size")):
            raise InputError(f"--work-size takes both a width and a height, as in 320x320, not {self.work_size!r}.")
        _pairs(self.inputs, "--input takes NAME=VALUE")
        if not all(isinstance(output, str) for output in _pairs(self.state, "--state takes INPUT=OUTPUT").values()):
            raise InputError(f"--state takes the names of inputs and of outputs, not {self.state!r}.")

    @property
    def input_values(self) -> dict[str, Any]:
        return _pairs(self.inputs)

    @property
    def state_outputs(self) -> dict[str, str]:
        return _pairs(self.state)

    @property
    def work_shape(self) -> tuple[int, int] | None:
        """`work_size` as height and width."""
        return None if self.work_size is None else _sides(self.work_size)[::-1]

    def for_any_folder(self) -> dict[str, Any]:
        """As keywords, with the names of files made absolute."""

        def absolute(value: Any) -> Any:
            return os.path.abspath(value) if isinstance(value, str | os.PathLike) and os.path.exists(value) else value

        inputs = {name: absolute(value) for name, value in self.input_values.items()}
        return vars(self) | {"mask": absolute(self.mask), "inputs": inputs}

    def result_size(self, width: int, height: int) -> tuple[int, int] | None:
        """The width and height that `scale` or `size` asks for, for an input of this size."""
        wide, high = _sides(self.size)
        scale = wide / width if wide else high / height if high else self.scale
        return (wide or max(round(width * scale), 1), high or max(round(height * scale), 1)) if scale else None


def _sides(size: Any, flag: str = "") -> tuple[int, int]:
    """The width and the height, with 0 for one that is left open."""
    if size is None:
        return 0, 0
    pair = isinstance(size, tuple | list)
    text = "x".join("" if side is None else str(side) for side in size) if pair else str(size)
    match = re.fullmatch(r"([1-9][0-9]{0,8})?[xX]([1-9][0-9]{0,8})?", text)
    if not match or not any(match.groups()):
        raise InputError(f"{flag} takes a width and a height, as in 1920x1080, 1920x or x1080, not {size!r}.")
    return int(match[1] or 0), int(match[2] or 0)


def checked_size(size: Any) -> tuple[int, int]:
    sides = list(size) if isinstance(size, Iterable) else []
    if len(sides) != 2 or not all(isinstance(side, Integral) and int(side) > 0 for side in sides):
        raise InputError(f"A size is (width, height) in whole pixels, not {size!r}.")
    return int(sides[0]), int(sides[1])


def _pairs(given: Any, form: str = "") -> dict[str, Any]:
    """A mapping, or the command's words of the form NAME=VALUE."""
    if given is None or (isinstance(given, Mapping) and all(isinstance(name, str) for name in given)):
        return dict(given or {})
    if not isinstance(given, list | tuple) or not all(isinstance(word, str) and "=" in word[1:] for word in given):
        raise InputError(f"{form}, or in Python a dict; not {given!r}.")
    return dict(word.split("=", 1) for word in given)


def add_flags(group: argparse._ActionsContainer) -> None:
    """One flag for each field of `Options`."""
    for each in fields(Options):
        keywords = dict(each.metadata)
        if "type" in keywords:  # or the help would show the name under which its value is kept
            keywords.setdefault("metavar", each.name.upper())
        flag = keywords.pop("flag", "--" + each.name.replace("_", "-"))
        group.add_argument(flag, dest=f"option_{each.name}", default=each.default, **keywords)


def flag_values(args: argparse.Namespace) -> dict[str, Any]:
    """What the flags of `add_flags` say, as `Filter`'s keywords."""
    return {each.name: getattr(args, f"option_{each.name}") for each in fields(Options)}
