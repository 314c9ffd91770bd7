"""What each link of a filter's chain can do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from pixelops.filters.tiling.rasters import Raster
from pixelops.filters.tiling.runner import Run
from pixelops.support.stages import Stages
from pixelops.support.tensor import Shape

Way = Callable[[Raster, "np.dtype | None", Run], Stages[Raster]]  # as `Transform.stages`


class Transform(ABC):
    """Turns a picture into another. Shapes are (height, width, channels)."""

    @abstractmethod
    def stages(self, picture: Raster, dtype: np.dtype | None, run: Run) -> Stages[Raster]:
        """Pixels of `dtype`, or NCHW on the device if that is None."""

    @abstractmethod
    def result_shape(self, shape: Shape) -> Shape: ...

    @abstractmethod
    def fits(self, shape: Shape, run: Run) -> bool:
        """Whether the picture and the result can be on the device as a whole."""

    @abstractmethod
    def work(self, shape: Shape, run: Run) -> float:
        """The total that a call reports, about one for a multiplication."""

    def reach(self, shape: Shape) -> tuple[int, int] | None:
        """If a part of the picture can be filtered alone: the margin that it needs, and where it may start."""
        return None
