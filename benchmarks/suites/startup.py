"""Whole commands with empty driver caches, and what pictures of other sizes compile afterwards."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import pixelops
from benchmarks.harness import Bench, Job, fresh_ops, picture
from benchmarks.tables import Row, verdict
from pixelops import Filter, PixelOpsError

CACHE_SETTINGS = ("PIXELOPS_CACHE", "MESA_SHADER_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH")
FIRST_SIZE = (512, 512)
OTHER_SIZES = [(480, 640), (333, 501), (720, 1280), (1001, 751), (1080, 1920)]


def jobs(bench: Bench) -> Iterator[Job]:
    if not bench.warming:
        yield Job("startup", "pixelops --help", partial(cold, lambda folder: ["--help"], 0.3))
        yield Job("startup", "pixelops filter, upscale2x on 512x512", partial(cold, partial(upscaling, bench), 2))
        yield Job("startup", "pixelops run, resnet18", partial(cold, partial(classifying, bench), 5))
        yield from (Job("sizes", name, partial(other_sizes, bench, name)) for name in ("upscale2x", "dejpeg"))


def command_seconds(*arguments: object, cache: Path | None = None) -> float:
    settings = os.environ | dict.fromkeys(CACHE_SETTINGS if cache else (), str(cache))
    command = [sys.executable, "-m", "pixelops", *map(str, arguments)]
    start = time.perf_counter()
    done = subprocess.run(command, env=settings, capture_output=True, text=True)
    if done.returncode:
        raise PixelOpsError(done.stderr.strip())
    return time.perf_counter() - start


def write_pictures(folder: Path, count: int, height: int, width: int) -> list[Path]:
    paths = [folder / f"{number}.png" for number in range(count)]
    for path in paths:
        Image.fromarray(picture(height, width)).save(path)
    return paths


def cold(arguments_in: Callable[[Path], list[object]], target: float) -> Row:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
        compileall.compile_dir(pixelops.__path__[0], quiet=1)  # as pip does, though not for an editable install
        arguments = arguments_in(Path(folder))
        first, second = (command_seconds(*arguments, cache=Path(cache)) for _ in range(2))
    return {"second time s": second, "empty caches s": first} | verdict(first, most=target)


def upscaling(bench: Bench, folder: Path) -> list[object]:
    (source,) = write_pictures(folder, 1, *bench.size(*FIRST_SIZE))
    return ["filter", source, "-m", "upscale2x", "-o", folder / "out.png", "--device", "gpu", "--overwrite"]


def classifying(bench: Bench, folder: Path) -> list[object]:
    case, model, x = bench.graph("resnet18"), folder / "model.onnx", folder / "x.npy"
    model.write_bytes(case.model)
    np.save(x, case.feeds["input"])
    return ["run", model, f"input={x}", "-o", folder / "out.npz", "--device", "gpu", "--overwrite"]


def other_sizes(bench: Bench, name: str) -> Row:
    """The programs that each size compiles, in this order."""
    row = {}
    with fresh_ops(own_programs=True) as ops:
        apply, programs = Filter(name, ops=ops), ops.engine.resources.programs
        for size in (FIRST_SIZE, *OTHER_SIZES):
            height, width = bench.size(*size)
            before = programs.compiled
            apply(picture(height, width))
            row[f"{width}x{height}"] = programs.compiled - before
    later = sum(list(row.values())[1:])
    return row | {"after the first": later} | verdict(later, most=0)
