"""All the operator families as one class."""

from pixelops.ops.families import ShaderOperators
from pixelops.ops.host import HostOperators
from pixelops.ops.standard.control import ControlFlow
from pixelops.ops.standard.sequences import Sequences


class Operators(ControlFlow, Sequences, HostOperators, ShaderOperators):
    """The public methods of `CPUOps` and `GPUPixelOps`."""
