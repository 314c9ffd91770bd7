"""The operators that `GPUPixelOps` inherits as NumPy."""

from pixelops.ops.host.blocks import Blocks
from pixelops.ops.host.decoding import Decoding
from pixelops.ops.host.detection import Detection
from pixelops.ops.host.gguf import Gguf
from pixelops.ops.host.language import Language
from pixelops.ops.host.losses import Losses
from pixelops.ops.host.numeric import Numeric
from pixelops.ops.host.packing import Packing
from pixelops.ops.host.patches import Patches
from pixelops.ops.host.quantized import Quantized
from pixelops.ops.host.random import Random
from pixelops.ops.host.recurrent import Recurrent
from pixelops.ops.host.scatter import Scatter
from pixelops.ops.host.selection import Selection
from pixelops.ops.host.signal import Signal
from pixelops.ops.host.text import Text


class HostOperators(
    Blocks,
    Decoding,
    Detection,
    Gguf,
    Language,
    Losses,
    Numeric,
    Packing,
    Patches,
    Quantized,
    Random,
    Recurrent,
    Scatter,
    Selection,
    Signal,
    Text,
):
    """All the families together."""
