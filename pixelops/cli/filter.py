"""Apply a model to pictures, animations, videos and folders of them."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pixelops.cli.common import add_device_arguments, expanded, held_notices, report, unwinding_on_signals
from pixelops.filters.recipes.options import add_flags, flag_values
from pixelops.media import formats
from pixelops.media.failures import SUBJECT
from pixelops.support.errors import InputError

if TYPE_CHECKING:
    from pixelops.batch.pipes import Piped
    from pixelops.batch.survey import Batch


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
    add("--codec", help="of videos: h264, hevc, av1, vp9, prores, ffv1 or another of FFmpeg's (default: the input's)")
    add("--start", metavar="TIME", help="where in a video to begin, as seconds or HH:MM:SS")
    add("--duration", metavar="TIME", help="how much of a video to filter, for a preview")
    add("--overwrite", action="store_true", help="replace existing outputs, though never an input")
    add("--compare", action="store_true", help="also write NAME.compare.png, with before and after side by side")
    add("--cluster", metavar="ADDRESS", help="spread the files over the workers of this Dask scheduler")
    add_flags(parser.add_argument_group("pictures"))
    add_device_arguments(parser)


@unwinding_on_signals()
def run(args: argparse.Namespace) -> int:
    args.inputs, args.output = expanded(args.inputs), os.path.expanduser(args.output)
    from pixelops.batch.forecast import forecast
    from pixelops.batch.pipes import open_pipes
    from pixelops.batch.run import open_runner
    from pixelops.batch.survey import Batch
    from pixelops.batch.tasks import Settings
    from pixelops.filters.filter import Filter
    from pixelops.filters.recipes.conventions import GuessWarning

    flags = {name: getattr(args, name) for name in ("quality", "depth", "codec", "overwrite", "compare")}
    settings = Settings.of(args.format, args.start, args.duration, **flags)
    piped = "-" in (*args.inputs, args.output)
    if piped and (
        len(args.inputs) > 1 or args.cluster or (args.output == "-" and (args.compare or Path(args.inputs[0]).is_dir()))
    ):
        raise InputError("- stands for one file: it does not go with several inputs, --cluster or a comparison.")
    if args.output == "-" and sys.stdout.isatty():
        raise InputError("Standard output is a terminal. Pipe it on, or name a file.")
    say = _sayer()
    warnings.simplefilter("ignore", GuessWarning)  # the summary says the same
    with held_notices() as notices:
        apply = Filter(args.model, device=args.device, precision=args.precision, **flag_values(args))
    settings = settings.with_filter(apply)
    with (
        open_pipes(args.inputs[0], args.output, settings)
        if piped
        else contextlib.nullcontext(Batch(args.inputs, args.output, settings)) as batch,
        open_runner(apply, settings, args.cluster, batch.tasks) as runner,
    ):
        if batch.several and batch.tasks and not piped:
            say(forecast(batch.tasks, batch.weight, apply, runner))
        return _report(batch, runner, notices + [apply.summary] * bool(batch.tasks), say)


def _sayer() -> Callable[[object], None]:
    """What writes a line above the progress bar. Libraries' warnings go there too."""
    from tqdm import tqdm

    def say(message: object) -> None:
        with tqdm.external_write_mode(sys.stderr):
            report(message)

    warned: set[tuple[str, str]] = set()

    def warn(message: object, category: object, filename: str, *_: Any, **__: Any) -> None:
        """Once for each file and library module: Pillow warns of every damaged tag."""
        if (name := SUBJECT.get(), filename) not in warned or not name:
            say(f"{name}: {message}" if name else message)
        warned.add((name, filename))

    warnings.showwarning = warn  # `main` puts the old one back
    return say


def _report(batch: Batch | Piped, runner: Any, notices: list[str], say: Callable[[object], None]) -> int:
    """Run the batch, and tell what becomes of it. A lone file's failure is the only line."""
    from tqdm import tqdm

    several, counts = batch.several, Counter[str]()
    for line in notices * several + batch.notes + (told := runner.notes):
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
    for line in runner.notes[len(told) :]:
        say(line)
    if several or counts["skipped"] or batch.passed_over:
        parts = [f"{counts[key]} {key}" for key in ("written", "skipped", "failed") if counts[key]]
        hint = " Add --overwrite to replace outputs that exist." * bool(counts["skipped"])
        say(", ".join(filter(None, [*parts, batch.passed_over])) + f".{hint}")
    return 1 if counts["failed"] else 0
