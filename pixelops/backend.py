"""pixelops as an ONNX back end. As with others, the module itself serves as the `Backend`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, defs, helper
from onnx.backend import base

from pixelops.model.loading import Model
from pixelops.model.wrapper import NEWEST_OPSET
from pixelops.runtime.session import InferenceSession
from pixelops.support.errors import InputError, ModelError


class Outputs(tuple[Any, ...]):
    """Results by position or by name."""

    names: list[str]

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(self.names.index(key) if isinstance(key, str) else key)


class BackendRep(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self.session = session

    def run(self, inputs: Any, **kwargs: Any) -> Outputs:
        """`inputs` is a dict, a list in the model's order, or the only input."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            names = [arg.name for arg in (*self.session.get_inputs(), *self.session.get_overridable_initializers())]
            if len(values) > len(names):
                raise InputError(f"Got {len(values)} inputs, but the model's inputs are {names}.")
            inputs = dict(zip(names, values, strict=False))
        outputs = Outputs(self.session.run(None, inputs))
        outputs.names = [arg.name for arg in self.session.get_outputs()]
        return outputs


class Backend(base.Backend):
    """ONNX's `device` says where the arrays live, which is "CPU". Choose what computes with `ops=` and `strict=`."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            Model(model)
        except ModelError:
            return False
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        if not cls.supports_device(device):
            raise InputError(f"Expected device 'CPU', not {device!r}. To run in shaders, pass ops=GPUPixelOps().")
        return BackendRep(InferenceSession(model, ops=kwargs.get("ops"), strict=kwargs.get("strict", False)))

    @classmethod
    def run_node(
        cls, node: NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> Outputs:
        """Run one node, in the opset `opset_version` or else the newest."""
        names = [name for name in node.input if name]
        if not isinstance(inputs, Mapping) and len(inputs) != len(names):
            raise InputError(f"Got {len(inputs)} inputs, but the node's inputs are {names}.")
        feeds = inputs if isinstance(inputs, Mapping) else dict(zip(names, inputs, strict=True))
        declared = [helper.make_value_info(name, _type_of(value)) for name, value in feeds.items()]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = helper.make_opsetid(
            node.domain, kwargs.get("opset_version", min(NEWEST_OPSET, defs.onnx_opset_version()))
        )
        model = helper.make_model(helper.make_graph([node], "node", declared, outputs), opset_imports=[opset])
        return cls.prepare(model, device, **kwargs).run(feeds)


def _type_of(value: Any) -> Any:
    any_tensor = helper.make_tensor_type_proto(0, None)
    is_sequence = isinstance(value, list) and all(isinstance(item, np.ndarray) for item in value)
    return helper.make_sequence_type_proto(any_tensor) if is_sequence else any_tensor


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = run = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
