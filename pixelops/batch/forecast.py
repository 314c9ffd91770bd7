"""A batch's rough time and size, told before it starts."""

from __future__ import annotations

import contextlib
import math
import os
import shutil
from collections import Counter
from collections.abc import Sequence

from tqdm import tqdm

from pixelops.batch.cluster import Cluster
from pixelops.batch.pipeline import Pipeline
from pixelops.batch.tasks import Task
from pixelops.filters.filter import Filter
from pixelops.support.errors import PixelOpsError


def forecast(sample: Sequence[Task], weight: float, apply: Filter, runner: Pipeline | Cluster) -> str:
    """Each task of `sample` stands for `weight` files."""
    devices = " and ".join(f"{count} x " * (count > 1) + name for name, count in Counter(runner.devices()).items())
    time, count, needed = max(runner.estimate_seconds(sample) * weight, 1), round(len(sample) * weight), 0.0
    for task in sample:
        with contextlib.suppress(PixelOpsError):  # reported when its turn comes
            shape = apply.result_shape((task.extent.height, task.extent.width, 3))
            needed += math.prod(shape) * task.extent.frames * task.format.density * weight
    free = shutil.disk_usage(next(path for path in sample[0].target.parents if os.path.isdir(path))).free
    return (
        f"{count} file{'s' * (count > 1)} on {devices}: about {tqdm.format_interval(time)}, "
        f"and {tqdm.format_sizeof(needed, 'B')} of {'only ' * (needed > free)}{tqdm.format_sizeof(free, 'B')} free."
    )
