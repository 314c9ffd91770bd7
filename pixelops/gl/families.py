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
    """The defaults are safe on every compiler that has been measured."""

    name: str
    registers: float = 32  # the floats that a kernel may keep alive, as `costs.counts` counts them
    code: float = 700  # the arithmetic in the text of a kernel
    texels: int = 1  # that one fragment may write in a draw that is no convolution
    tiler: bool = False  # it draws into a small memory on the chip, a tile at a time
    timed: bool = False  # its kernels have been run and ranked by the clock


NVIDIA = Family("nvidia", math.inf, math.inf, 8, timed=True)
LLVMPIPE = Family("llvmpipe", math.inf, math.inf, 8, timed=True)
UNKNOWN = Family("unknown")

# What each calls its GPUs. The same chip under another driver has another compiler, and so is unknown.
RENDERERS = {
    LLVMPIPE: r"llvmpipe",
    Family("intel"): r"Mesa (DRI )?Intel",
    Family("radeon"): r".*\bradeonsi\b",
    Family("r600"): r"AMD (RV\d|RS\d|CEDAR)",
    Family("videocore", tiler=True): r"V3D",
    Family("midgard", tiler=True): r"Mali-T.*Panfrost",
    Family("mali", tiler=True): r"Mali-G.*Panfrost",
    Family("adreno", tiler=True): r"FD\d",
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
        release = re.search(r"NVIDIA (\d+)", version)
        return UNKNOWN if release and int(release[1]) <= NEWEST_FOR_KEPLER else NVIDIA
    return next((family for family, pattern in RENDERERS.items() if re.match(pattern, renderer)), UNKNOWN)
