"""GeoTIFF's tags, which tie pixels to the ground."""

from __future__ import annotations

from typing import Any

import numpy as np

SCALE, TIEPOINTS, MATRIX, KEYS, NUMBERS, TEXT = TAGS = 33550, 33922, 34264, 34735, 34736, 34737
BY_CENTRES = (1025, 0, 1, 2)  # the key which says that a pixel's place is its centre, and not its corner


def resized(tags: dict[int, Any], old: tuple[int, ...], new: tuple[int, ...]) -> dict[int, Any]:
    """The tags of a picture that covers the same ground with another shape."""
    step = np.array([old[1] / new[1], old[0] / new[0], 1])  # a new pixel, in old ones
    keys = np.reshape(tags.get(KEYS, ()), (-1, 4)).tolist()
    shift = (step - 1) / 2 * (list(BY_CENTRES) in keys)  # where the first new pixel lies
    changed = {}
    if SCALE in tags:
        changed[SCALE] = np.multiply(tags[SCALE], step[: len(tags[SCALE])])
    if TIEPOINTS in tags:
        points = changed[TIEPOINTS] = np.array(tags[TIEPOINTS], float).reshape(-1, 6)
        points[:, :3] = (points[:, :3] - shift) / step
    if MATRIX in tags:
        to_old = np.diag([*step, 1])
        to_old[:3, 3] = shift
        changed[MATRIX] = np.reshape(tags[MATRIX], (4, 4)) @ to_old
    return tags | {tag: tuple(values.ravel().tolist()) for tag, values in changed.items()}
