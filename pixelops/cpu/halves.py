"""Float16 results held as float32, as shaders and onnxruntime hold them: a square on the way must not overflow."""

from __future__ import annotations

import numpy as np

from pixelops.cpu.arithmetic import quietly
from pixelops.ops.core.arguments import FLOAT16
from pixelops.support.tensor import Tensor


class HalfTensor(Tensor):
    """Arithmetic goes on from `wide`. It is rounded when it is read."""

    __slots__ = ("wide",)

    device_type = "cpu"

    def __init__(self, wide: np.ndarray) -> None:
        self.wide = np.asarray(wide).view()
        self.wide.setflags(write=False)
        self.shape, self.dtype, self.constant = self.wide.shape, FLOAT16, False

    @property
    def array(self) -> np.ndarray:
        return quietly(self.wide.astype, FLOAT16, "C")
