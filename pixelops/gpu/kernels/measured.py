"""The kernels for GPUs that could not be timed, and what each costs by their compilers' own statistics.

None of them spills. A figure is for 100 multiply-adds, in that compiler's unit, so it compares only with its
neighbours. `python -m tests.drivers kernels` measures them.
"""

from __future__ import annotations

from typing import NamedTuple


class Measured(NamedTuple):
    windows: dict[str, float]  # on a 3x3 layer; they serve every window but 1x1
    points: dict[str, float]  # on a 1x1 layer


# By the name of the family.
MEASURED = {
    "intel6": Measured(
        windows={
            "literal 4x1x1": 110,
            "literal 3x1x2 winograd-x": 135,
            "literal 2x1x2 winograd-x": 181,
            "block 1x1x4 by taps": 375,
            "block 1x1x2 by rows": 600,
            "block 1x1x4": 616,
            "texture 1x1x4 by taps": 679,
            "texture 1x1x1 by taps": 1285,
        },
        points={"block 1x1x4": 378, "texture 1x2x4": 393, "texture 1x1x4": 393, "texture 1x1x2": 696},
    ),
    "intel7": Measured(
        windows={
            # Haswell's scheduler is erratic on long shaders, so these two were measured inside upscale2x.
            "literal 4x1x2 winograd-x": 133,
            "literal 3x1x2 winograd-x": 155,
            "block 1x1x2 by rows": 168,
            "texture 1x1x2 by rows": 168,
            "texture 1x1x4 by taps": 215,
            "block 3x1x2 by rows": 237,
            "texture 1x1x1 by taps": 415,
        },
        points={
            "texture 1x1x7": 169,
            "block 3x1x2": 195,
            "texture 2x1x4": 220,
            "texture 1x1x4": 239,
            "texture 1x1x2": 251,
        },
    ),
    "intel": Measured(
        windows={
            "block 1x2x2": 56,
            "block 3x1x2 by rows": 70,
            "block 1x1x4 by rows": 84,
            "block 2x1x4 by rows": 107,  # inside a real model; alone it takes half that
            "texture 1x1x4 by rows": 98,
            "texture 1x1x1 by taps": 414,
            "texture 1x1x4 by taps": 644,
        },
        points={
            "block 4x1x2": 125,
            "block 2x1x4": 134,
            "block 1x1x4": 145,
            "texture 1x2x4": 154,
            "texture 2x1x4": 154,
            "texture 1x1x4": 234,
            "texture 1x1x2": 254,
        },
    ),
    "radeon": Measured(
        windows={
            "block 2x2x2 winograd-x": 466,
            "block 3x1x2 winograd-x": 523,
            "block 2x1x4": 539,
            "block 1x2x2 winograd-x": 565,
            "texture 1x2x4": 593,
            "block 2x1x4 by rows": 679,
            "texture 1x2x2": 725,
            "texture 1x1x4 by rows": 942,
            "texture 1x1x4 by taps": 1612,
            "texture 1x1x1 by taps": 3650,
        },
        points={
            "block 4x1x2": 897,
            "block 2x1x4": 912,
            "texture 2x1x4": 1025,
            "texture 1x1x7": 1104,
            "texture 1x1x4": 1362,
            "texture 1x1x2": 1888,
        },
    ),
    "r600": Measured(
        windows={
            "literal 2x2x2 winograd": 15.0,
            "literal 4x1x2 winograd-x": 18.4,
            "literal 3x1x2 winograd-x": 19.0,
            "texture 1x2x4 winograd-x": 26,
            "texture 2x2x2": 31,
            "texture 1x2x2": 36,
            "texture 1x1x4 by rows": 50,
            "texture 1x1x4 by taps": 106,
            "texture 1x1x1 by taps": 256,
        },
        points={"block 2x1x4": 54, "texture 1x1x7": 54, "texture 2x1x4": 57, "texture 1x1x4": 73, "texture 1x1x2": 106},
    ),
    "adreno": Measured(
        windows={
            "block 1x2x2": 152,
            "texture 1x2x2": 152,
            "block 2x1x4 by rows": 165,
            "texture 1x1x4 by rows": 210,
            "texture 1x1x4 by taps": 408,
            "texture 1x1x1 by taps": 1162,
        },
        points={
            "block 2x1x4": 214,
            "texture 2x1x4": 220,
            "block 1x1x4": 306,
            "texture 1x1x4": 323,
            "texture 1x1x2": 497,
        },
    ),
    "mali": Measured(
        windows={
            "texture 2x1x2 by rows": 7.3,
            "texture 1x1x2 by rows": 8.3,
            "block 1x1x4 by taps": 11.4,
            "texture 1x1x4 by taps": 11.5,
            "texture 1x1x1 by taps": 22,
        },
        points={"block 1x1x4": 8.3, "texture 2x1x2": 8.6, "texture 1x1x4": 8.6, "texture 1x1x2": 10.8},
    ),
    "midgard": Measured(
        windows={
            "block 1x1x2 by rows": 68,
            "block 2x1x1 by rows": 72,
            "block 2x1x2 by taps": 100,
            "texture 1x1x2 by rows": 103,
            "texture 1x1x2 by taps": 178,
            "texture 1x1x1 by taps": 256,
        },
        points={"block 2x1x2": 78, "texture 2x1x2": 106, "block 1x1x2": 109, "texture 1x1x2": 138},
    ),
    "videocore": Measured(
        windows={
            "block 1x1x2 by rows": 242,
            "texture 1x1x1 by rows": 410,
            "texture 1x1x2 by taps": 478,
            "block 1x1x2 by taps": 506,
            "texture 1x1x1 by taps": 925,
        },
        points={"block 1x1x2": 372, "texture 1x1x2": 384},
    ),
}
MEASURED["unknown"] = MEASURED["videocore"]  # the Raspberry Pi's kernels are the smallest, and spill on no other GPU
