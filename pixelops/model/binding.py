"""Binds a node to its operator's method, whose signature says what pixelops can honour."""

from __future__ import annotations

import inspect
import re
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from pixelops.model import opsets
from pixelops.model.graph import Compute
from pixelops.model.wrapper import NodeWrapper
from pixelops.ops.core.registry import Operator, choices, input_names
from pixelops.ops.custom import CustomOperator
from pixelops.ops.operators import Operators
from pixelops.support.tensor import Tensor, constant


@dataclass(frozen=True)
class Signature:
    inputs: tuple[str, ...]
    variadic: bool
    attributes: dict[str, tuple[Any, ...]]  # the choices of each; none where any value will do


@cache
def signature_of(operator: Operator) -> Signature:
    method = getattr(Operators, operator.method)
    parameters = list(inspect.signature(method).parameters.values())[1:]
    return Signature(
        inputs=input_names(method),
        variadic=any(p.kind is p.VAR_POSITIONAL for p in parameters),
        attributes={p.name: choices(method).get(p.name, ()) for p in parameters if p.kind is p.KEYWORD_ONLY},
    )


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def bind(node: NodeWrapper, operator: Operator) -> Compute:
    around = opsets.adapt(node)
    signature = signature_of(operator)
    keywords = _keywords(node, signature)
    if "outputs" in signature.attributes:
        keywords["outputs"] = node.output_count
    if not signature.variadic and any(node.inputs[len(signature.inputs) :]):
        node.refuse(f"pixelops supports only its first {len(signature.inputs)} inputs")

    def compute(ops: Operators, *inputs: Any, **bodies: Any) -> Any:
        method = getattr(ops, operator.method)
        if around:
            return around(ops, partial(method, **keywords, **bodies), *inputs)
        return method(*inputs, **keywords, **bodies)

    return compute


def _keywords(node: NodeWrapper, signature: Signature) -> dict[str, Any]:
    keywords = {}
    for name, value in node.attributes.items():
        keyword = snake_case(name)
        if keyword in signature.inputs:
            keywords[keyword] = _as_input(value)
        elif keyword in signature.attributes:
            keywords[keyword] = value
            if (allowed := signature.attributes[keyword]) and value not in allowed:
                node.refuse(f"{name}={value!r} is not supported, only {', '.join(map(repr, allowed))}")
        elif not np.array_equal(value, node.default(name)):
            node.refuse(f"its attribute {name!r} is not supported")
    return keywords


def _as_input(value: Any) -> Tensor:
    array = np.array(value)
    return constant(array, np.float32 if array.size and array.dtype.kind == "f" else np.int64)


def bind_custom(node: NodeWrapper, operator: CustomOperator) -> Compute:
    attributes = node.attributes
    if reason := operator.objection(len(node.inputs), [*node.given]):
        node.refuse(reason)
    return lambda ops, *inputs, **bodies: operator(ops, *inputs, **attributes, **bodies)
