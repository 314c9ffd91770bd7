"""Conversions between dtypes."""

from __future__ import annotations

import functools
from typing import Any, Literal

import numpy as np
from onnx import numpy_helper

from pixelops.ops.core.arguments import BOOL, FLOAT16, dtype_of, working_dtype
from pixelops.ops.core.primitives import Formula, Primitives
from pixelops.ops.core.registry import operator
from pixelops.support.errors import InputError
from pixelops.support.tensor import Tensor, is_float

RoundMode = Literal["up", "down", "nearest"]


def parsed(text: np.ndarray, to: np.dtype) -> np.ndarray:
    text = text.astype(str)
    try:
        whole = to.kind in "iu" and np.char.isdigit(np.char.lstrip(text, "+-")).all()
        return text.astype(np.float64 if not whole else np.uint64 if to == np.uint64 else np.int64)
    except (ValueError, OverflowError) as error:
        raise InputError(f"Cast expects strings that spell numbers: {error}.") from None


def printed(x: np.ndarray) -> np.ndarray:
    if x.dtype.kind != "f":
        return x.astype(np.int64 if x.dtype.kind in "bV" else x.dtype).astype(str)
    special = [np.isnan(x), x == np.inf, x == -np.inf]
    return np.select(special, ["NaN", "INF", "-INF"], np.char.mod("%.8g", x))


def converted(x: np.ndarray, to: np.dtype, saturate: bool, round_mode: str) -> np.ndarray:
    if to.kind == "O":
        return printed(x)
    if x.dtype.kind == "O":
        x = parsed(x, to)
    elif x.dtype.kind == "V":  # 2-bit and 4-bit integers convert to NumPy's own types only
        x = x.astype(np.int8)
    if to.name == "float8_e8m0fnu":
        return numpy_helper.to_float8e8m0(x.astype(np.float32), saturate, round_mode)
    if saturate and to.name.startswith("float8"):
        return numpy_helper.saturate_cast(x.astype(working_dtype(x.dtype)), to)
    if to.kind in "iu" and to.itemsize < 4 and x.dtype.kind == "f":
        x = x.astype(np.int32)  # so that what is out of range wraps, on every processor and in shaders
    return x.astype(to)


@functools.cache
def cast_formula(source: np.dtype, to: np.dtype, saturate: bool, round_mode: str) -> Formula:
    numpy = functools.partial(converted, to=to, saturate=saturate, round_mode=round_mode)
    glsl = "bvec4({0})" if to == BOOL else "px_half(vec4({0}))" if to == FLOAT16 else "{0}"
    may_outgrow_int32 = to.kind in "iu" and (
        is_float(source) or (source.kind == "i" and to.name in ("uint32", "uint64"))
    )
    return Formula("Cast", numpy, glsl, glsl, exact=not may_outgrow_int32)


class Casts(Primitives):
    @operator("Cast", limits="strings, float64 and types of under 16 bits other than int8 and uint8 on the CPU")
    def cast(self, input: Tensor, *, to: Any, saturate: int = 1, round_mode: RoundMode = "up") -> Tensor:
        return self._cast(input, dtype_of(to), bool(saturate), round_mode)

    @operator("CastLike", limits="as Cast")
    def cast_like(
        self, input: Tensor, target_type: Tensor, *, saturate: int = 1, round_mode: RoundMode = "up"
    ) -> Tensor:
        return self._cast(input, target_type.dtype, bool(saturate), round_mode)

    def _cast(self, x: Tensor, to: np.dtype, saturate: bool = True, round_mode: str = "up") -> Tensor:
        return x if x.dtype == to else self._map(cast_formula(x.dtype, to, saturate, round_mode), [x], to)

    def _widen(self, x: Tensor) -> Tensor:
        """Narrow floats as float32, so that an operator of several steps rounds once."""
        return self._cast(x, working_dtype(x.dtype)) if is_float(x.dtype) else x

    def _as_float(self, x: Tensor) -> Tensor:
        """`_widen`, for integers too."""
        return self._cast(x, working_dtype(x.dtype))
