"""Show each GPU's driver and limits, test it, and say what to install if there is none."""

from __future__ import annotations

import argparse
import json
from typing import Any

from pixelops.support.text import printable

FLOATS = {32: "float32 and float16", 16: "float16 only, so fp32 runs on the CPU", 0: "none, so fp32 runs on the CPU"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    from pixelops.runtime.diagnosis import diagnose

    found = diagnose()
    print(json.dumps(found, indent=2) if args.json else "\n".join(map(printable, _lines(found))))
    return 0 if found["ok"] else 1


def _lines(found: dict[str, Any]) -> list[str]:
    lines = [", ".join(f"{name} {version}" for name, version in found["versions"].items()), found["platform"]]
    for number, gpu in enumerate(found["gpus"]):
        limits = gpu["limits"]
        rows = {
            "OpenGL": gpu["version"],
            "Kind": "software rasteriser" if gpu["software"] else "hardware",
            "Kernels": f"those of the family {limits['family']}",
            "Textures": f"{limits['texture_side']:,} texels a side, {limits['layers']:,} layers",
            "Shaders": f"{limits['draw_buffers']} draw buffers, {limits['samplers']} samplers, "
            f"uniform blocks of {limits['block_bytes'] // 1024:,} KiB",
            "Float targets": FLOATS[limits["float_bits"]],
            "Memory limit": f"{gpu['memory_mb']:,} MB",
        } | {f"Test: {name}": outcome for name, outcome in gpu["tests"].items()}
        lines += ["", f"GPU {number}: {gpu['renderer']}" + " (chosen)" * (number == found["chosen"])]
        lines += [f"  {name:22}{value}" for name, value in rows.items()]
    return lines + [""] * bool(found["advice"]) + found["advice"]
