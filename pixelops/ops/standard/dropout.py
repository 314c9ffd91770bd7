"""Dropout. In training mode the host draws the mask and the device applies it."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from pixelops.ops.core.arguments import scalar
from pixelops.ops.core.registry import operator
from pixelops.ops.standard.movement import Movement
from pixelops.support.errors import InputError
from pixelops.support.tensor import HostTensor, Tensor, constant

Seed: TypeAlias = "int | np.random.RandomState | None"  # as text, so that few programs import numpy.random


def mask_generator(seed: Seed) -> np.random.RandomState:
    """NumPy's first generator, whose masks ONNX's tests record. A session makes it once, so that its runs differ."""
    if isinstance(seed, np.random.RandomState):
        return seed
    return np.random.RandomState(None if seed is None else seed % 2**32)


class Dropout(Movement):
    @operator("Dropout", limits="in training mode, the mask is drawn on the CPU")
    def dropout(
        self,
        data: Tensor,
        ratio: Tensor | None = None,
        training_mode: Tensor | None = None,
        *,
        seed: Seed = None,
        outputs: int = 1,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """The second output is the mask of the elements kept."""
        y, kept = data, constant(True)
        if training_mode is not None and scalar(training_mode, "Dropout's training_mode").array.item():
            share = 0.5 if ratio is None else float(scalar(ratio, "Dropout's ratio").array.item())
            if not 0 <= share < 1:
                raise InputError(f"Dropout expects a ratio of at least 0 and under 1, not {share}.")
            self._on_host("Dropout", [], random=True)
            kept = HostTensor(mask_generator(seed).random_sample(data.shape) >= share)
            y = self.where(kept, self.mul(data, 1 / (1 - share)), 0)
        return y if outputs == 1 else (y, self._expand(kept, data.shape))
