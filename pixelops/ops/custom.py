"""Operators that users add: a NumPy function and, if it works element by element, the same in GLSL."""

from __future__ import annotations

import inspect
import itertools
import re
import string
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pixelops.ops.core.primitives import Formula, Primitives
from pixelops.ops.core.registry import as_tensor
from pixelops.support.errors import InputError
from pixelops.support.tensor import HostTensor, Tensor, constant, is_float

COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
FUNCTION = re.compile(r"\b(?!else\b)(\w+)\s+(\w+)\s*\(([^()]*)\)\s*\{")
CONSTANT = re.compile(r"(?:\bconst\s+\w+\s+(?=\w+\s*[=[])|#define\s+)(\w+)")
PARAMETER = re.compile(r"(?:(?:const|in)\s+)*(vec4|float)\s+(\w+)")


def _as_call(op_type: str, source: str) -> tuple[str, str]:
    """An expression that calls the last function of `source`, and the source with names that no other shares."""
    source = COMMENT.sub(" ", source)
    functions = FUNCTION.findall(source)
    gives, entry, listed = functions[-1] if functions else ("", "", "")
    parameters = [PARAMETER.fullmatch(parameter.strip()) for parameter in listed.split(",")]
    if gives != "vec4" or not all(parameters):
        raise InputError(
            f"The GLSL of {op_type!r} must end with a function that gives a vec4, "
            "and takes a vec4 for each input and a float for each attribute."
        )
    inputs = itertools.count()
    arguments = [f"{{{next(inputs)}}}" if p[1] == "vec4" else f"({{{p[2]}}}).x" for p in filter(None, parameters)]
    prefix = f"own{zlib.crc32(source.encode()):08x}"
    names = "|".join({*(name for _, name, _ in functions), *CONSTANT.findall(source)})
    return f"{prefix}{entry}({', '.join(arguments)})", re.sub(rf"(?<![.\w])(?=({names})\b)", prefix, source) + "\n"


class CustomOperator:
    """Call it as `operator(ops, *inputs, **attributes)` to run it outside a model."""

    def __init__(self, op_type: str, function: Callable[..., Any], glsl: str | None) -> None:
        glsl, self._functions = _as_call(op_type, glsl) if glsl and FUNCTION.search(glsl) else (glsl, "")
        self.op_type, self.function, self.glsl = op_type, function, glsl
        try:
            fields = {field for _, field, _, _ in string.Formatter().parse(glsl or "") if field is not None}
        except ValueError as error:
            raise InputError(f"The GLSL of {op_type!r} has an unmatched brace: {error}.") from error
        if not all(field.isdecimal() or field.isidentifier() for field in fields):
            raise InputError(f"The GLSL of {op_type!r} must name inputs as {{0}}, {{1}} and attributes as {{name}}.")
        self._inputs_used = max((int(field) + 1 for field in fields if field.isdecimal()), default=0)
        self._attributes_used = sorted(field for field in fields if field.isidentifier())
        self._formulas: dict[int, Formula] = {}

    def objection(self, inputs: int, attributes: Sequence[str]) -> str | None:
        """Why a node with so many inputs and these attributes cannot run, if it cannot."""
        try:
            if inputs < self._inputs_used:
                raise TypeError(f"its GLSL reads {self._inputs_used} inputs")
            if inspect.isfunction(self.function):
                inspect.signature(self.function).bind(*range(inputs), **dict.fromkeys(attributes))
        except TypeError as error:
            return f"it does not suit the registered operator ({error})"
        return None

    def __call__(self, ops: Primitives, /, *inputs: Any, **attributes: Any) -> Any:
        tensors = [None if value is None else as_tensor(value) for value in inputs]
        present = [tensor for tensor in tensors if tensor is not None]
        if reason := self.objection(len(inputs), list(attributes)):
            raise InputError(f"Cannot run {self.op_type!r}: {reason}.")
        if self.glsl and present and len(present) == len(tensors) and all(is_float(x.dtype) for x in present):
            numbers = self._numbers(attributes)
            if numbers is not None:
                return ops._map(self._formula(len(present)), [*present, *numbers], present[0].dtype)
        ops._on_host(self.op_type, present, random=True)  # it may keep state, so its result is never a constant
        result = self.function(*(None if x is None else x.array for x in tensors), **attributes)
        if isinstance(result, tuple):  # captured by copy: the function may keep its result and write to it later
            return tuple(HostTensor(as_tensor(array).array) for array in result)
        return HostTensor(as_tensor(result).array)

    def _numbers(self, attributes: dict[str, Any]) -> list[Tensor] | None:
        """The attributes that the expression names, or None unless it takes account of all that are given."""
        parameters = inspect.signature(self.function).parameters if inspect.isfunction(self.function) else {}
        values = {name: p.default for name, p in parameters.items()} | attributes
        numbers = [values.get(name) for name in self._attributes_used]
        if attributes.keys() - self._attributes_used or not all(
            isinstance(n, int | float | np.number) for n in numbers
        ):
            return None
        return [constant(number, np.float32) for number in numbers]

    def _formula(self, inputs: int) -> Formula:
        """Attributes follow the inputs as operands, so that one formula serves all their values."""
        if inputs not in self._formulas:
            names = self._attributes_used
            slots = [f"{{{index}}}" for index in range(inputs + len(names))]

            def numpy(*operands: np.ndarray) -> Any:
                numbers = {name: operand.item() for name, operand in zip(names, operands[inputs:], strict=True)}
                return np.array(self.function(*operands[:inputs], **numbers))

            glsl = (self.glsl or "").format(*slots[:inputs], **dict(zip(names, slots[inputs:], strict=True)))
            self._formulas[inputs] = Formula(self.op_type, numpy, glsl, functions=self._functions)
        return self._formulas[inputs]


CUSTOM_OPERATORS: dict[tuple[str, str], CustomOperator] = {}  # by domain and type


def register_operator(
    domain: str, op_type: str, function: Callable[..., Any], *, glsl: str | None = None
) -> CustomOperator:
    """Add an operator for the models that are loaded from now on. It replaces any other of that domain and type.

    `function(*arrays, **attributes)` gives an array, or a tuple of them. `glsl` is the same function as an expression
    on `vec4`s, with `{0}`, `{1}`... for the inputs, which broadcast together, and `{name}` for a numeric attribute.
    It may instead define functions, of which the last takes the inputs as `vec4`s and attributes, by name, as `float`s.
    """
    if not isinstance(domain, str) or not isinstance(op_type, str) or not callable(function):
        raise InputError("Expected a domain, an operator type and a function.")
    operator = CUSTOM_OPERATORS["" if domain == "ai.onnx" else domain, op_type] = CustomOperator(
        op_type, function, glsl
    )
    return operator
