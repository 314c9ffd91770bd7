"""The --shape option."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from pixelops.support.errors import InputError

if TYPE_CHECKING:
    from pixelops.runtime.session import InferenceSession

OPEN_SIZE = 128  # stands in for a size that the model leaves open, other than the batch


def add_shape_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--shape",
        action="append",
        default=[],
        metavar="NAME=1,3,720,1280",
        help=f"an input's shape (default: open sizes are 1 on the first axis and {OPEN_SIZE} on the others)",
    )


def input_shapes(session: InferenceSession, given: list[str]) -> dict[str, tuple[int, ...]]:
    shapes = {
        arg.name: tuple(n if isinstance(n, int) else OPEN_SIZE if axis else 1 for axis, n in enumerate(arg.dims))
        for arg in session.get_inputs()
        if not arg.containers
    }
    inputs = {arg.name: arg for arg in session.get_inputs()}
    for text in given:
        name, _, sizes = text.rpartition("=")
        numbers = sizes.replace("x", " ").replace(",", " ").split()
        if name not in inputs or not all(number.isdecimal() for number in numbers):
            raise InputError(f"Expected --shape NAME=1,3,720,1280 with a name from {list(inputs)}, not {text!r}.")
        shapes[name] = tuple(map(int, numbers))
        inputs[name].check_shape(shapes[name])
    return shapes
