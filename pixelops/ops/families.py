"""The operators that are written in primitives, and so run in shaders on the GPU."""

from pixelops.ops.bert import Bert
from pixelops.ops.composite import Composite
from pixelops.ops.dropout import Dropout
from pixelops.ops.einsum import Einsum
from pixelops.ops.qlinear import QLinear
from pixelops.ops.resize import Resizing
from pixelops.ops.sampling import Sampling


class ShaderOperators(Bert, Composite, Dropout, Einsum, QLinear, Resizing, Sampling):
    """Each family inherits the simpler ones that it is written in."""
