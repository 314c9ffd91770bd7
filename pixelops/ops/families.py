"""The operators that are written in primitives, and so run in shaders on the GPU."""

from pixelops.ops.attention import Attention
from pixelops.ops.convolution import Convolution
from pixelops.ops.dropout import Dropout
from pixelops.ops.einsum import Einsum
from pixelops.ops.normalization import Normalization
from pixelops.ops.pooling import Pooling
from pixelops.ops.quantization import Quantization
from pixelops.ops.resize import Resizing
from pixelops.ops.sampling import Sampling


class ShaderOperators(
    Attention, Convolution, Dropout, Einsum, Normalization, Pooling, Quantization, Resizing, Sampling
):
    """Each family inherits the simpler ones that it is written in."""
