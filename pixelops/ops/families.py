"""The operators that are written in primitives, and so run in shaders on the GPU."""

from pixelops.ops.microsoft.bert import Bert
from pixelops.ops.microsoft.qlinear import QLinear
from pixelops.ops.standard.composite import Composite
from pixelops.ops.standard.dropout import Dropout
from pixelops.ops.standard.einsum import Einsum
from pixelops.ops.standard.resize import Resizing
from pixelops.ops.standard.sampling import Sampling


class ShaderOperators(Bert, Composite, Dropout, Einsum, QLinear, Resizing, Sampling):
    """Each family inherits the simpler ones that it is written in."""
