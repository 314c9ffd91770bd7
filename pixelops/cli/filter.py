"""Apply a model to pictures, animations, videos and folders of them."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import os
import re
import shutil
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pixelops.cli.common import add_device_arguments, expanded, held_notices, report, unwinding_on_signals
from pixelops.filters.recipes.options import Options, add_flags
from pixelops.media import formats
from pixelops.media.failures import SUBJECT, reporting
from pixelops.support.errors import InputError

if TYPE_CHECKING:
    from pixelops.batch.cluster import Cluster
    from pixelops.batch.pipeline import Pipeline
    from pixelops.batch.run import Batch
    from pixelops.filters.filter import Filter

STANDARD_INPUT = "standard input"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser._negative_number_matcher = re.compile(r"-\.?\d")  # or `--input-range -1..1` would read as two flags
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="files or folders; - is standard input")
    parser.add_argument(
        "-m",
        "--model",
        action="append",
        required=True,
        help="a name from `pixelops models`, a model's file, or hf:owner/repo/file.onnx; repeat to chain models",
    )
    parser.add_argument("-o", "--output", required=True, help="a file or a folder; - is standard output")
    add = parser.add_argument_group("files").add_argument
    add("--format", help=f"one of {formats.NAMES} (default: by the output's name, or the input's)")
    add("--quality", type=int, metavar="1..100", help="of lossy formats (default: 95)")
    add("--depth", type=int, choices=(8, 10, 12, 16), help="bits a channel (default: the input's)")
    add("--overwrite", action="store_true", help="replace existing outputs, though never an input")
    add("--compare", action="store_true", help="also write NAME.compare.png, with before and after side by side")
    add("--cluster", metavar="ADDRESS", help="spread the files over the workers of this Dask scheduler")
    add_flags(parser.add_argument_group("pictures"))
    add_device_arguments(parser)


@unwinding_on_signals()
def run(args: argparse.Namespace) -> int:
    args.inputs, args.output = expanded(args.inputs), os.path.expanduser(args.output)
    if "-" not in (*args.inputs, args.output):
        return _run(args, args.inputs, args.output)
    if len(args.inputs) > 1 or args.cluster or (args.output == "-" and (args.compare or Path(args.inputs[0]).is_dir())):
        raise InputError("- stands for one file: it does not go with several inputs, --cluster or a comparison.")
    if args.output == "-" and sys.stdout.isatty():
        raise InputError("Standard output is a terminal. Pipe it on, or name a file.")

    # Codecs seek, which a pipe cannot; and so a failure sends nothing on.
    with reporting("use the pipe"), tempfile.TemporaryDirectory(prefix="pixelops-") as folder:
        source, results = Path(args.inputs[0]), Path(folder, "results")
        if args.inputs == ["-"]:
            _check_apart(Path(args.output))
            source = _spool(Path(folder))
        status = _run(args, [str(source)], f"{results}/" if args.output == "-" else args.output)
        for result in results.glob("*"):
            with result.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
            sys.stdout.buffer.flush()
    return status


def _check_apart(output: Path) -> None:
    with contextlib.suppress(OSError):  # either may be no file
        if os.path.samestat(os.fstat(sys.stdin.fileno()), output.stat()):
            raise InputError(f"{output} is the standard input, and is never replaced. Name another output.")


def _spool(folder: Path) -> Path:
    path = folder / "stdin"
    with path.open("wb") as file:
        shutil.copyfileobj(sys.stdin.buffer, file)
    format = formats.by_content(path)
    return path.rename(path.with_suffix(format.suffixes[0])) if format else path


def _run(args: argparse.Namespace, inputs: list[str], output: str) -> int:
    from tqdm import tqdm

    from pixelops.batch.run import Batch, open_runner
    from pixelops.filters.filter import Filter
    from pixelops.media.tasks import Settings

    def say(message: object) -> None:
        with tqdm.external_write_mode(sys.stderr):
            report(str(message).replace(inputs[0], STANDARD_INPUT) if args.inputs == ["-"] else message)

    warned: set[tuple[str, str]] = set()

    def warn(message: object, category: object, filename: str, *_: Any, **__: Any) -> None:
        """Once for each file and library module: Pillow warns of every damaged tag."""
        if (name := SUBJECT.get(), filename) not in warned or not name:
            say(f"{name}: {message}" if name else message)
        warned.add((name, filename))

    warnings.showwarning = warn  # `main` puts the old one back
    settings = Settings(args.quality, args.depth)
    batch = Batch(inputs, output, format=args.format, overwrite=args.overwrite, compare=args.compare)
    options = {field.name: getattr(args, field.name) for field in dataclasses.fields(Options)}
    with held_notices() as notices:
        apply = Filter(args.model, device=args.device, precision=args.precision, **options)
    notices += [apply.summary] * bool(batch.tasks)
    several = len(batch.tasks) + len(batch.settled) > 1 or any(task.format.muxer for task in batch.tasks)
    counts: Counter[str] = Counter()

    with open_runner(apply, settings, args.cluster) as runner:
        forecast = [_forecast(batch, apply, runner)] if batch.tasks and several else []
        for line in forecast + notices * several + batch.notes:
            say(line)
        shape = "{percentage:3.0f}% |{bar}| {elapsed} done, {remaining} left"
        with (
            tqdm(total=1.0, bar_format=shape, disable=None, leave=False, smoothing=0.05, miniters=0) as bar,
            contextlib.closing(batch.run(runner, lambda done: bar.update(done - bar.n))) as outcomes,
        ):
            for outcome in outcomes:
                counts["failed" if outcome.error else "skipped" if outcome.skipped else "written"] += 1
                for line in [str(outcome.error)] if outcome.error else [*notices * (not several), *outcome.notes]:
                    say(line)
    if several or counts["skipped"]:
        hint = " Add --overwrite to replace outputs that exist." * bool(counts["skipped"])
        say(", ".join(f"{counts[key]} {key}" for key in ("written", "skipped", "failed") if counts[key]) + f".{hint}")
    return 1 if counts["failed"] else 0


def _forecast(batch: Batch, apply: Filter, runner: Pipeline | Cluster) -> str:
    from tqdm import tqdm

    devices = " and ".join(f"{count} x " * (count > 1) + name for name, count in Counter(runner.devices()).items())
    time = tqdm.format_interval(max(runner.estimate_seconds(batch.tasks), 1))
    needed, free = batch.estimate_bytes(apply), batch.free_bytes()
    return (
        f"{len(batch.tasks)} file{'s' * (len(batch.tasks) > 1)} on {devices}: about {time}, "
        f"and {tqdm.format_sizeof(needed, 'B')} of {'only ' * (needed > free)}{tqdm.format_sizeof(free, 'B')} free."
    )
