"""Marks methods as operators. A method's signature is its schema: inputs positional, attributes keyword-only."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from pixelops.support.errors import InputError
from pixelops.support.symbols import Symbol
from pixelops.support.tensor import HostTensor, Tensor, constant

Result = TypeVar("Result")


@dataclass(frozen=True)
class Operator:
    op_type: str
    domain: str
    method: str
    on_host: bool  # written in NumPy, so never in shaders
    limits: str  # for the operator table in the docs


OPERATORS: dict[tuple[str, str], Operator] = {}  # by domain and type
MICROSOFT = "com.microsoft"
OWN = "pixelops"  # the domain of the methods that ONNX has no operator for


def as_tensor(value: Any) -> Tensor:
    """Capture an argument. Python numbers and lists are constants; their floats are float32."""
    if isinstance(value, Tensor):
        return value
    if isinstance(value, np.ndarray | np.generic):
        dtype = (
            object if value.dtype.kind == "U" else value.dtype if value.dtype.isnative else value.dtype.newbyteorder()
        )
        return HostTensor(np.array(value, dtype, order="C"))
    if any(isinstance(item, Symbol) for item in (value if isinstance(value, tuple | list) else [value])):
        return constant(value)
    try:
        array = np.array(value)
    except ValueError:
        raise InputError("Expected an array or a Tensor, not nested lists of unequal lengths.") from None
    if array.dtype == object and not all(isinstance(item, str | bytes) for item in array.flat):
        raise InputError(f"Expected an array or a Tensor, not {type(value).__name__}.")
    return constant(array, object if array.dtype.kind == "U" else np.float32 if array.dtype == np.float64 else None)


@functools.cache
def choices(method: Callable[..., Any]) -> dict[str, tuple[Any, ...]]:
    """The values allowed for each attribute that is annotated with a `Literal`."""
    return {name: get_args(hint) for name, hint in get_type_hints(method).items() if get_origin(hint) is Literal}


@functools.cache
def input_names(method: Callable[..., Any]) -> tuple[str, ...]:
    parameters = list(inspect.signature(method).parameters.values())[1:]
    return tuple(p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD)


def _settle_keywords(op_type: str, method: Callable[..., Any], keywords: dict[str, Any], raw: bool) -> None:
    inputs, limited = input_names(method), choices(method)
    for name, value in keywords.items():
        if name in inputs:
            keywords[name] = value if raw or value is None else as_tensor(value)
        elif (allowed := limited.get(name)) and value not in allowed:
            raise InputError(f"{op_type} expects {name} to be one of {', '.join(map(str, allowed))}, not {value!r}.")


def operator(
    op_type: str, *, domain: str = "", limits: str = "", raw: bool = False, on_host: bool = False
) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Register a method that is written in primitives. Its inputs arrive as Tensors, or None where absent.

    `raw` leaves them as given, for sequences, optionals, and Python numbers that take another operand's dtype.
    """

    def register(method: Callable[..., Result]) -> Callable[..., Result]:
        OPERATORS[domain, op_type] = Operator(op_type, domain, method.__name__, on_host, limits)

        @functools.wraps(method)
        def call(self: Any, *args: Any, **kwargs: Any) -> Result:
            if kwargs:
                _settle_keywords(op_type, method, kwargs, raw)
            if raw:
                return method(self, *args, **kwargs)
            return method(self, *[None if x is None else as_tensor(x) for x in args], **kwargs)

        return call

    return register


def in_numpy(op_type: str, *, random: bool = False) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give Tensors to and from a method that takes read-only arrays and gives one, or a tuple of them."""

    def wrap(method: Callable[..., Any]) -> Callable[..., Any]:
        def unwrap(value: Any) -> Any:
            return value.array if isinstance(value, Tensor) else value

        @functools.wraps(method)
        def call(self: Any, *args: Any, **kwargs: Any) -> Any:
            tensors = [value for value in (*args, *kwargs.values()) if isinstance(value, Tensor)]
            self._on_host(op_type, tensors, random=random)
            with np.errstate(all="ignore"):
                result = method(self, *map(unwrap, args), **{name: unwrap(value) for name, value in kwargs.items()})
            fixed = not random and all(tensor.constant for tensor in tensors)
            if isinstance(result, tuple):
                return tuple(None if array is None else HostTensor(array, constant=fixed) for array in result)
            return HostTensor(result, constant=fixed)

        return call

    return wrap


def host_operator(
    op_type: str, *, domain: str = "", limits: str = "", random: bool = False
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Register a method that is written in NumPy, as for `in_numpy`."""
    register = operator(op_type, domain=domain, limits=limits, on_host=True)
    return lambda method: register(in_numpy(op_type, random=random)(method))
