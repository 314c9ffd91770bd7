"""Run a model on .npy files, and write its outputs to one .npz file."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

from pixelops.cli.common import add_device_arguments, held_notices, report
from pixelops.support.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="an .onnx file")
    # With nargs="*", argparse would not look for feeds after an option.
    feeds = parser.add_argument("feeds", nargs="+", default=[], metavar="NAME=FILE", help="a .npy file for each input")
    feeds.required = False
    parser.add_argument("-o", "--output", required=True, type=Path, help="an .npz file")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output, though never an input")
    parser.add_argument("--strict", action="store_true", help="fail where the CPU would compute on floats")
    add_device_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from pixelops.cli.arrays import check_output, read_array, write_arrays
    from pixelops.runtime.device import choose_ops
    from pixelops.runtime.session import InferenceSession

    with held_notices() as notices:
        ops = choose_ops(args.device or ("gpu" if args.strict else None), args.precision)
    session = InferenceSession(args.model, ops=ops, strict=args.strict)
    required = [arg.name for arg in session.get_inputs()]
    files = _files_by_name(args.feeds, required, [arg.name for arg in session.get_overridable_initializers()])
    check_output(args.output, [Path(args.model), *files.values()], overwrite=args.overwrite)
    results = session.run(None, {name: read_array(path) for name, path in files.items()})
    write_arrays(args.output, {arg.name: result for arg, result in zip(session.get_outputs(), results, strict=True)})
    for notice in notices:
        report(notice)
    return 0


def _files_by_name(feeds: Sequence[str], required: Sequence[str], others: Sequence[str]) -> dict[str, Path]:
    """Names and paths may both contain "=", so the model's names decide where to split."""
    files = {}
    for feed in feeds:
        if matches := [name for name in (*required, *others) if feed.startswith(f"{name}=")]:
            name = max(matches, key=len)
            path = feed[len(name) + 1 :]
        elif len(required) == 1 and ("=" not in feed or Path(feed).exists()):
            name, path = required[0], feed
        else:
            raise InputError(f"Expected NAME=FILE with a name from {list(required)}, not {feed!r}.")
        if name in files:
            raise InputError(f"Input {name!r} is given twice.")
        files[name] = Path(path).expanduser()
    return files
