"""Float16 results held as float32, because NumPy's conversion between the two costs more than most operators."""

from __future__ import annotations

import numpy as np

from pixelops.ops.core.arguments import FLOAT16, FLOAT32
from pixelops.support.tensor import Tensor

SIGN, EXPONENT = np.uint32(0x80000000), np.uint32(0x7F800000)
FEWEST_HALVES = 4096  # below this, NumPy's conversion is the quicker


class HalfTensor(Tensor):
    """Each of the values in `wide` is one that float16 has, so nothing but speed tells it from a `HostTensor`."""

    __slots__ = ("wide",)

    device_type = "cpu"

    def __init__(self, wide: np.ndarray) -> None:
        self.wide = np.asarray(wide).view()
        self.wide.setflags(write=False)
        self.shape, self.dtype, self.constant = wide.shape, FLOAT16, False

    @property
    def array(self) -> np.ndarray:
        return self.wide.astype(FLOAT16, order="C")


def rounded(x: np.ndarray) -> np.ndarray:
    """`x.astype(float16).astype(float32)`, in vector instructions. Call this `quietly`."""
    # A number whose last digit is worth float16's last digit at `x`. Adding it rounds the rest away.
    large = (x.view(np.uint32) & EXPONENT).view(FLOAT32)
    large.clip(2.0**-14, 2.0**15, out=large)
    large *= 3 << 12
    y = x + large
    y -= large
    y *= 2.0**112  # what is too large for float16 overflows here
    y *= 2.0**-112
    bits = y.view(np.uint32)
    bits |= x.view(np.uint32) & SIGN  # a zero has lost it
    return y
