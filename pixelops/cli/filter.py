"""Apply a model to pictures."""

from __future__ import annotations

import argparse

from pixelops.cli.common import add_device_arguments, report
from pixelops.imaging.builtin import BUILT_IN


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="picture files")
    parser.add_argument(
        "-m",
        "--model",
        action="append",
        required=True,
        help=f"an .onnx file or a built-in model ({', '.join(BUILT_IN)}); repeat to chain models",
    )
    parser.add_argument("-o", "--output", required=True, help="a picture file, or a folder for several")
    parser.add_argument("--overwrite", action="store_true", help="replace existing outputs, though never an input")
    add_device_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from pixelops.imaging.batch import filter_files, plan_outputs
    from pixelops.imaging.filter import Filter

    plan = plan_outputs(args.inputs, args.output)
    apply = Filter(args.model, device=args.device, precision=args.precision)
    status = 0
    for error in filter_files(apply, plan, overwrite=args.overwrite):
        report(error)
        status = 1
    return status
