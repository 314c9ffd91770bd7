"""The operators that are written in primitives, and so run in shaders on the GPU."""

from pixelops.ops.attention import Attention
from pixelops.ops.dropout import Dropout
from pixelops.ops.einsum import Einsum
from pixelops.ops.normalization import Normalization
from pixelops.ops.qlinear import QLinear
from pixelops.ops.resize import Resizing
from pixelops.ops.sampling import Sampling


class ShaderOperators(Attention, Dropout, Einsum, Normalization, QLinear, Resizing, Sampling):
    """Each family inherits the simpler ones that it is written in."""
