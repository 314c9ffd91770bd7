"""Time a model: a whole run and each of its draws, with the kernels chosen and their share of the GPU's ceiling."""

from __future__ import annotations

import argparse
import dataclasses
import functools
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from pixelops.cli.common import add_device_arguments
from pixelops.cli.shapes import add_shape_argument, input_shapes
from pixelops.support.errors import InputError
from pixelops.support.text import printable

if TYPE_CHECKING:
    from pixelops.gpu.ops import GPUPixelOps
    from pixelops.runtime.session import InferenceSession

Report = tuple[dict[str, Any], list[str]]  # the same facts as JSON and as text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="an .onnx file or a built-in model")
    add_shape_argument(parser)
    parser.add_argument("--prepare", action="store_true", help="first tune for many runs, as session.prepare does")
    parser.add_argument(
        "--compile-only", action="store_true", help="only compile, and report the time and the driver's messages"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--shaders", metavar="FOLDER", type=Path, help="write each step's shaders into a new folder")
    add_device_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from pixelops.filters.recipes.catalogue import find_model
    from pixelops.gpu.execution.timing import seconds, wake
    from pixelops.runtime.device import choose_ops
    from pixelops.runtime.profiling import as_if_repeated
    from pixelops.runtime.session import InferenceSession

    if args.shaders and (args.device == "cpu" or args.shaders.exists()):
        raise InputError("--shaders needs the GPU, and the name of a folder that does not exist yet.")
    if args.compile_only:
        return _print(args, *_compile_only(args))
    ops = choose_ops("gpu" if args.shaders else args.device, args.precision)
    session = InferenceSession(find_model(args.model), ops=ops)
    shapes = input_shapes(session, args.shape)
    feeds = _feeds(session, shapes)
    start = time.perf_counter()
    if args.prepare:
        session.prepare(shapes)
    session.run(None, feeds)
    first = time.perf_counter() - start
    as_if_repeated(session, feeds)
    session.run(None, feeds)
    wake(lambda: session.run(None, feeds))
    each = seconds(lambda: session.run(None, feeds), ops.finish)

    facts = {"model": args.model, "shapes": shapes, "device": ops.device_type, "first_s": first, "run_ms": each * 1e3}
    lines = [
        f"Model: {args.model}",
        "Inputs: " + ", ".join(f"{name} {list(shape)}" for name, shape in shapes.items()),
        f"First result: {first:.2f} s",
        f"One run on the {ops.device_type.upper()}, from arrays to arrays: {each * 1e3:.3f} ms",
    ]
    if ops.device_type == "gpu":
        tensors = {name: x if isinstance(x, list) else ops.tensor(x) for name, x in feeds.items()}
        gpu, work = cast("GPUPixelOps", ops), functools.partial(session.run_tensors, None, tensors)
        more_facts, more_lines = _profile(gpu, work)
        if args.shaders:
            _write_shaders(gpu, work, args.shaders)
        facts, lines = facts | more_facts, lines + more_lines
    return _print(args, facts, lines)


def _print(args: argparse.Namespace, facts: dict[str, Any], lines: list[str]) -> int:
    print(json.dumps(facts, indent=2) if args.json else "\n".join(map(printable, lines)))
    return 0


def _compile_only(args: argparse.Namespace) -> Report:
    from pixelops.filters.recipes.catalogue import find_model
    from pixelops.runtime.profiling import compiling_only
    from pixelops.runtime.session import InferenceSession

    if args.device == "cpu":
        raise InputError("--compile-only compiles shaders, so it cannot go with --device cpu.")
    with compiling_only(args.precision) as (ops, programs):
        session = InferenceSession(find_model(args.model), ops=ops)
        shapes = input_shapes(session, args.shape)
        if args.prepare:
            session.prepare(shapes)
        work = functools.partial(session.run, None, _feeds(session, shapes))
        _write_shaders(ops, work, args.shaders) if args.shaders else work()
    total, family = sum(program.compile_s for program in programs), ops.engine.context.limits.family.name
    facts = {"model": args.model, "shapes": shapes, "renderer": ops.renderer, "family": family, "compile_s": total}
    lines = [f"Model: {args.model}", f"Renderer: {ops.renderer}, with the kernels of family {family}"]
    for program in programs:
        lines.append(f"{program.compile_s:7.2f} s  {program.label}")
        lines += [f"{'':13}{line}" for message in program.messages for line in message.splitlines() if line]
    lines.append(f"{total:7.2f} s  of CPU time for {len(programs)} programs. No result was checked.")
    return facts | {"programs": [dataclasses.asdict(program) for program in programs]}, lines


def _feeds(session: InferenceSession, shapes: dict[str, tuple[int, ...]]) -> dict[str, Any]:
    """Floats are noise in 0..1, since GPUs move zeros faster. Integers may be indices, so they stay zero."""
    import numpy as np

    from pixelops.support.tensor import Tensor, is_float

    dice = np.random.default_rng(0)
    return {
        name: np.asarray(dice.random(x.shape), x.dtype) if isinstance(x, Tensor) and is_float(x.dtype) else x
        for name, x in session.zeros(shapes).items()
    }


def _write_shaders(ops: GPUPixelOps, work: Callable[[], object], folder: Path) -> None:
    from pixelops.runtime.profiling import steps_of

    with steps_of(ops) as steps:
        work()
    try:
        folder.mkdir(parents=True)
        for number, step in enumerate(steps, 1):
            for part, program in enumerate(step.programs, 1):
                text = f"// {printable(step.label)}\n\n{program.source}"
                (folder / f"{number:03}-{part}.frag").write_text(text, "utf-8")
    except OSError as error:
        raise InputError(f"Cannot write the shaders to {folder}: {error.strerror}.") from error


def _profile(ops: GPUPixelOps, work: Callable[[], object]) -> Report:
    from pixelops.gpu.execution.timing import seconds
    from pixelops.runtime.profiling import Meter, step_lines, time_steps

    meter = Meter(ops.engine.context)
    work()  # compiles, during which the clocks drop
    ceilings = meter.ceilings(ops.precision)
    each, steps = seconds(work, ops.finish), time_steps(ops, work)
    draws, flops = sum(step.draws for step in steps), 2 * sum(step.multiplies for step in steps) / each
    facts = {
        "renderer": ops.renderer,
        "precision": ops.precision,
        "ceiling_gflops": ceilings.flops / 1e9,
        "copy_gtexels": ceilings.texels / 1e9,
        "device_ms": each * 1e3,
        "draws": draws,
        "ceiling_share": flops / ceilings.flops,
        "steps": [
            {
                "label": step.label,
                "kernel": step.kernel,
                "draws": step.draws,
                "ms": step.seconds * 1e3,
                "multiply_adds": step.multiplies,
                "ceiling_share": step.flops / ceilings.flops,
            }
            for step in steps
        ],
    }
    return facts, [
        f"Without transfers: {each * 1e3:.3f} ms in {draws} draws, {flops / ceilings.flops:.0%} of the ceiling",
        f"Renderer: {ops.renderer}, {ops.precision}",
        f"Ceiling: {ceilings.flops / 1e9:.0f} GFLOP/s; a copy moves {ceilings.texels / 1e9:.2f} G texels/s",
        *step_lines(steps, ceilings),
    ]
