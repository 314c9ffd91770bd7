"""What a JPEG's quantisation tables tell a model: how coarsely each of a block's 64 cosines was rounded."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from pixelops.support.errors import InputError

Tables = Mapping[int, Sequence[int]]  # as in Pillow's `image.quantization`


def steps_of(tables: Tables | None) -> np.ndarray:
    """The 64 steps of luma and then those of chroma, or zeros if they are not known."""
    if not tables:
        return np.zeros(128, np.float32)
    try:
        luma, chroma, *_ = [tables[number] for number in sorted(tables)] * 2  # a grey file has one table
        return np.array([luma, chroma], np.float32).reshape(128).clip(1, 255)
    except (TypeError, ValueError, LookupError) as error:
        raise InputError("quantization is a JPEG's tables of 64 steps, as in Pillow's image.quantization.") from error
