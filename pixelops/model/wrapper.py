"""One ONNX node, read against the schema of its model's opset."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from onnx import AttributeProto, defs, helper

from pixelops.model.reading import TensorReader

Schema = Any  # a defs.OpSchema, whose type stubs leave out much of it

OLDEST_OPSET, NEWEST_OPSET = 6, 29  # operator methods follow the newest
OPTIONAL, VARIADIC = defs.OpSchema.FormalParameterOption.Optional, defs.OpSchema.FormalParameterOption.Variadic


@cache
def find_schema(domain: str, op_type: str, opset: int) -> Schema | None:
    """The operator in `opset`. Exporters also use operators ahead of their opset, with the meaning they first had."""
    for version in (opset, *range(max(opset + 1, 1), NEWEST_OPSET + 1)):
        if defs.has(op_type, version, domain):
            return defs.get_schema(op_type, version, domain)
    return None


@cache
def default_attributes(domain: str, op_type: str, opset: int) -> dict[str, AttributeProto]:
    schema = find_schema(domain, op_type, opset)
    declared = schema.attributes if schema else {}
    return {name: attribute.default_value for name, attribute in declared.items() if attribute.default_value.type}


def attribute_value(attribute: AttributeProto, read: Callable[[Any], np.ndarray]) -> Any:
    """Strings become `str`, and tensors arrays."""

    def plain(value: Any) -> Any:
        if attribute.type in (attribute.TENSOR, attribute.TENSORS, attribute.SPARSE_TENSOR, attribute.SPARSE_TENSORS):
            return read(value)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    value = helper.get_attribute_value(attribute)
    return [plain(item) for item in value] if isinstance(value, list) else plain(value)


@dataclass
class NodeWrapper:
    """A node on its way to becoming a call. Importing edits `attributes`, and notes what it ignores or refuses."""

    name: str
    domain: str
    op_type: str
    opset: int
    inputs: tuple[str, ...]  # "" for an absent one
    outputs: tuple[str, ...]
    given: Mapping[str, AttributeProto]
    attributes: dict[str, Any]  # the values of those given
    refusals: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)

    @property
    def schema(self) -> Schema | None:
        return find_schema(self.domain, self.op_type, self.opset)

    @property
    def output_count(self) -> int:
        """How many outputs the operator must make. Optional ones that end the list without a name do not count."""
        if self.schema and self.schema.outputs[-1].option == VARIADIC:
            return len(self.outputs)
        return max((index + 1 for index, name in enumerate(self.outputs) if name), default=0)

    def default(self, name: str, opset: int | None = None) -> Any:
        """An attribute's default in the model's opset or another, or None if it has none."""
        attribute = default_attributes(self.domain, self.op_type, opset or self.opset).get(name)
        return None if attribute is None else attribute_value(attribute, TensorReader())

    def take(self, name: str) -> Any:
        """Remove an attribute, and give its value or its default."""
        return self.attributes.pop(name) if name in self.attributes else self.default(name)

    def ignore(self, *names: str) -> None:
        """Drop attributes that do not affect the result."""
        for name in names:
            self.attributes.pop(name, None)
            if name in self.given:
                self.ignored.append(name)

    def refuse(self, reason: str) -> None:
        self.refusals.append(reason)

    def check(self) -> None:
        """Refuse whatever the schema does not allow."""
        # ONNX reserves names with two underscores for the notes of tools.
        self.ignore("consumed_inputs", *(name for name in self.given if name.startswith("__")))
        if schema := self.schema:
            self._check_version(schema)
            self._check_counts(schema)
            self._check_attributes(schema.attributes)

    def _check_version(self, schema: Schema) -> None:
        oldest = find_schema(self.domain, self.op_type, OLDEST_OPSET)
        if self.domain or oldest is None:
            return
        # Most operators of the first opsets differ from their next version only by a hint about memory.
        too_old = schema.since_version < oldest.since_version and "consumed_inputs" not in schema.attributes
        if too_old or schema.since_version > NEWEST_OPSET:
            self.refuse(f"its form in opset {self.opset} is not supported (use {OLDEST_OPSET} to {NEWEST_OPSET})")

    def _check_counts(self, schema: Schema) -> None:
        if len(self.inputs) > schema.max_input:
            self.refuse(f"it has {len(self.inputs)} inputs, but takes at most {schema.max_input}")
        if self.output_count > schema.max_output:
            self.refuse(f"it has {self.output_count} outputs, but gives at most {schema.max_output}")
        for index, formal in enumerate(schema.inputs[: schema.min_input]):
            if formal.option != OPTIONAL and not any(self.inputs[index : index + 1]):
                self.refuse(f"its input {formal.name!r} is missing")

    def _check_attributes(self, declared: Mapping[str, Any]) -> None:
        for name in self.attributes:
            if name not in declared:
                self.refuse(f"it has no attribute {name!r} in opset {self.opset}")
            elif self.given[name].type != int(declared[name].type):
                self.refuse(f"its attribute {name!r} must be of type {declared[name].type.name}")
        for name, attribute in declared.items():
            if attribute.required and name not in self.given:
                self.refuse(f"its attribute {name!r} is missing")
