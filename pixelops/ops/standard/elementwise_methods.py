"""Turns one table row into an elementwise operator: its method, its signature and its `Formula`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from inspect import Parameter, Signature
from typing import Any

import numpy as np

from pixelops.ops.core.arguments import broadcast, check_kind, common_dtype, working_dtype
from pixelops.ops.core.primitives import Formula, Primitives
from pixelops.ops.core.registry import as_tensor, operator
from pixelops.support.errors import InputError
from pixelops.support.symbols import Real, Size
from pixelops.support.tensor import Tensor, constant, is_float

ROWS: dict[str, Row] = {}  # by method name


def number_like(value: Any, dtype: np.dtype) -> Tensor:
    """A Python number or list as a constant of `dtype`. Floats may round; integers may not."""
    if isinstance(value, Size) or (isinstance(value, Real) and is_float(dtype)):
        return constant(value, dtype)
    given = np.asarray(value)
    if given.dtype.kind not in "biuf" or dtype.kind == "O":
        return as_tensor(value)
    with np.errstate(all="ignore"):
        converted = given.astype(dtype)
    if not is_float(dtype) and not np.array_equal(converted, given):
        raise InputError(f"{value!r} does not fit {dtype}, the dtype of the other input. Cast that input first.")
    return constant(converted)


def alike(what: str, values: Sequence[Any]) -> list[Tensor]:
    """Capture operands of one dtype that broadcast together. Python numbers take the dtype of the others."""
    operands = [as_tensor(value) for value in values]
    if len({x.dtype for x in operands}) > 1:
        typed = [x for x, value in zip(operands, values, strict=True) if isinstance(value, Tensor | np.ndarray)]
        dtype = common_dtype(what, typed or [x for x in operands if is_float(x.dtype)][:1] or operands[:1])
        operands = [x if x.dtype == dtype else number_like(v, dtype) for x, v in zip(operands, values, strict=True)]
    common_dtype(what, operands)
    if len(shapes := {x.shape for x in operands if x.shape}) > 1:
        broadcast(what, *shapes)
    return operands


class Row:
    """An elementwise operator, written as a class attribute.

    `numpy` takes the inputs and then the attributes, whose defaults are the remaining keywords. The GLSL forms
    number their operands in the same order. `takes` lists the kinds of dtype allowed, by default those with a form.
    """

    def __init__(
        self,
        op_type: str,
        numpy: Callable[..., Any],
        glsl: str | None = None,
        integer: str | None = None,
        *,
        exact: bool = False,
        takes: str | None = None,
        gives: np.dtype | None = None,
        domain: str = "",
        **defaults: float,
    ) -> None:
        self.formula = Formula(op_type, numpy, glsl, integer, exact)
        self.takes = takes or ("f" if glsl else "") + ("iu" if integer else "")
        self.gives, self.domain, self.defaults = gives, domain, defaults
        operands = numpy.nin if isinstance(numpy, np.ufunc) else numpy.__code__.co_argcount
        self.arity = operands - len(defaults)

    def __set_name__(self, owner: type, name: str) -> None:
        def method(ops: Primitives, *inputs: Any, **attributes: float) -> Tensor:
            return self.apply(ops, *inputs, **attributes)

        inputs = ["x"] if self.arity == 1 else "abc"[: self.arity]
        parameters = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in ("self", *inputs)]
        parameters += [Parameter(name, Parameter.KEYWORD_ONLY, default=value) for name, value in self.defaults.items()]
        method.__name__ = method.__qualname__ = name
        method.__doc__ = f"{self.formula.name}, element by element."
        method.__signature__ = self.signature = Signature(parameters)  # type: ignore[attr-defined]
        self.method = operator(self.formula.name, domain=self.domain, raw=True)(method)
        ROWS[name] = self

    def __get__(self, ops: Primitives | None, owner: type | None = None) -> Callable[..., Tensor]:
        return self.method.__get__(ops, owner)

    def apply(self, ops: Primitives, *inputs: Any, **attributes: float) -> Tensor:
        what = self.formula.name
        if len(inputs) != self.arity or not attributes.keys() <= self.defaults.keys():
            inputs = self.signature.bind(ops, *inputs, **attributes).args[1:]
        operands = alike(what, inputs)
        dtype = operands[0].dtype
        check_kind(what, dtype, self.takes)
        for name, default in self.defaults.items():
            operands.append(constant(attributes.get(name, default), working_dtype(dtype)))
        return ops._map(self.formula, operands, self.gives or dtype)
