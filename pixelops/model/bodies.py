"""Runs a standard operator that has no method as the function body in its schema."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from onnx import FunctionProto, helper

from pixelops.model.graph import Graph
from pixelops.model.wrapper import NodeWrapper, default_attributes
from pixelops.ops.operators import Operators
from pixelops.ops.standard.sequences import Value
from pixelops.support.errors import ModelError
from pixelops.support.tensor import Shape, Tensor

InputType = tuple[np.dtype, Shape] | None


class SchemaFunction:
    """A body may depend on the dtypes and shapes of the inputs, so it is built when those are known."""

    def __init__(self, node: NodeWrapper, build: Callable[[NodeWrapper, FunctionProto], Graph]) -> None:
        self._outputs = node.outputs
        self._graph_for = lru_cache(16)(lambda *types: build(node, FunctionProto.FromString(_body(node, types))))

    def __call__(self, ops: Operators, *inputs: Tensor | None) -> tuple[Value, ...]:
        graph = self._graph_for(*(None if x is None else (x.dtype, x.shape) for x in inputs))
        results = dict(zip(graph.outputs, graph.call(ops, {}, *inputs), strict=True))
        return tuple(map(results.get, self._outputs))


def _body(node: NodeWrapper, types: Sequence[InputType]) -> bytes:
    """A schema may have bodies in several opsets. They mean the same, and each names its own."""
    schema = node.schema
    assert schema is not None
    if schema.has_function:
        return schema.get_function_with_opset_version(max(schema.function_opset_versions))
    call = helper.make_node(node.op_type, node.inputs, node.outputs, domain=node.domain)
    for name, attribute in {**default_attributes(node.domain, node.op_type, node.opset), **node.given}.items():
        call.attribute.append(attribute)
        call.attribute[-1].name = name
    version, declared = max(schema.context_dependent_function_opset_versions), list(map(_serialized, types))
    if body := schema.get_context_dependent_function_with_opset_version(version, call.SerializeToString(), declared):
        return body
    raise ModelError("ONNX does not define it for these attributes and input types.")


def _serialized(input_type: InputType) -> bytes:
    if input_type is None:
        return b""
    dtype, shape = input_type
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), shape).SerializeToString()
