"""The families of GPU and driver, and how large a shader each can take. `make drivers` measures the figures."""

from __future__ import annotations

import math
import os
import re
from dataclasses import dataclass

from pixelops.support.errors import InputError

SOFTWARE_NAMES = ("llvmpipe", "softpipe", "swiftshader", "software", "basic render")
NEWEST_FOR_KEPLER = 470  # NVIDIA's later drivers serve only chips with 255 registers for a fragment


@dataclass(frozen=True)
class Family:
    """The defaults are safe on every compiler that has been measured. Sizes are as `conv_counts.py` counts them."""

    name: str
    registers: float = 24  # the floats that a kernel may keep alive
    code: float = 100  # the arithmetic in the text of a kernel
    texels: int = 2  # that one fragment may write in a draw that is no convolution
    program_seconds: float = 0.02  # to compile any program
    compile_seconds: float = 0.5  # more, for a thousand operations
    growth: float = 1.5  # the power of the operations by which that grows
    tiler: bool = False  # it draws into a small memory on the chip, a tile at a time
    timed: bool = False  # its kernels have been run and ranked by the clock


NVIDIA = Family("nvidia", math.inf, math.inf, 8, 0.05, 0.12, 1, timed=True)
LLVMPIPE = Family("llvmpipe", math.inf, math.inf, 8, 0.06, 0.3, 1, timed=True)
UNKNOWN = Family("unknown")

# What each calls its GPUs; the first match counts. Under another driver, a chip has another compiler, and is unknown.
RENDERERS = {
    LLVMPIPE: r"llvmpipe",
    Family("intel6", 96, 2400, 4, 0.02, 0.2, 1.8): r"Mesa (DRI )?Intel.*(SNB|Sandybridge)",
    # Compiling takes four times this. It is charged less, since work on so slow a GPU lasts longer than a plan expects.
    Family("intel7", 112, 3400, 4, 0.02, 0.025, 1.7): r"Mesa (DRI )?Intel.*(IVB|HSW|BYT|Ivybridge|Haswell|Bay Trail)",
    Family("intel", 80, 600, 4, 0.02, 0.05, 1.7): r"Mesa (DRI )?Intel",
    Family("radeon", 128, 1200, 8, 0.01, 0.02, 1): r"(?!zink|ANGLE|virgl).*(\bradeonsi\b|Radeon.*LLVM)",
    Family("r600", 192, 3500, 8, 0.01, 0.03, 1.4): r"AMD [A-Z0-9]+ \(DRM 2\.",
    Family("adreno", 80, 600, 4, 0.01, 0.03, 1, tiler=True): r"FD[67]\d\d|Adreno \(TM\) [67]\d\d.*Mesa",
    Family("mali", 32, 200, 2, 0.01, 0.03, 1.5, tiler=True): r"Mali-G.*\(Panfrost\)",
    Family("midgard", 24, 100, 2, 0.01, 0.05, 1.5, tiler=True): r"Mali-T.*\(Panfrost\)",
    Family("videocore", tiler=True): r"V3D",
}
FAMILIES = {family.name: family for family in (NVIDIA, *RENDERERS, UNKNOWN)}


def is_software(renderer: str) -> bool:
    return any(word in renderer.lower() for word in SOFTWARE_NAMES)


def family_of(vendor: str, renderer: str, version: str) -> Family:
    if name := os.environ.get("PIXELOPS_FAMILY"):
        if name not in FAMILIES:
            raise InputError(f"PIXELOPS_FAMILY is one of {', '.join(FAMILIES)}, not {name!r}.")
        return FAMILIES[name]
    if vendor.startswith("NVIDIA") or renderer.startswith("NVIDIA"):
        release = re.search(r"NVIDIA[ -](\d+)", version)
        return UNKNOWN if release and int(release[1]) <= NEWEST_FOR_KEPLER else NVIDIA
    return next(
        (family for family, pattern in RENDERERS.items() if re.match(pattern, f"{renderer} {version}")), UNKNOWN
    )
