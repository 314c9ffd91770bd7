"""Filtering files: where each result goes, and what it may not replace."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pixelops.errors import InputError, PictureError, PixelOpsError
from pixelops.imaging.files import WRITABLE, check_fits, format_of, read_picture, write_picture
from pixelops.imaging.filter import Filter

Identity = tuple[int, int]


def plan_outputs(inputs: Sequence[str], output: str) -> dict[Path, Path]:
    """The input of each output file. `output` is a folder if it is one, ends in a slash, or has several inputs."""
    sources, target = [Path(name) for name in inputs], Path(output)
    if not os.path.isdir(target) and not output.endswith(("/", os.sep)):
        if len(sources) == 1:
            format_of(target)
            return {target: sources[0]}
        if target.suffix.lower() in WRITABLE:
            raise InputError(f"{target} names one picture, but there are {len(sources)} inputs. Name a folder.")
    plan: dict[Path, Path] = {}
    for source in sources:
        path = target / (source.name if source.suffix.lower() in WRITABLE else f"{source.stem}.png")
        if plan.setdefault(path, source) != source:
            raise InputError(f"{plan[path]} and {source} would both be written to {path}. Filter them to two folders.")
    return plan


def filter_files(apply: Filter, plan: dict[Path, Path], *, overwrite: bool = False) -> Iterator[PixelOpsError]:
    """Write each output of `plan`. Yields the error of each file that fails, and goes on."""
    # Files are told apart as the file system does it, since links and letter case give one file several names.
    protected = {_identity(source): "an input" for source in plan.values()}
    for target, source in plan.items():
        try:
            if identity := _identity(target):
                _check_replaceable(target, protected.get(identity), overwrite)
            _filter_file(apply, source, target)
            protected[_identity(target)] = f"the result of {source}"
        except PixelOpsError as error:
            yield error


def _identity(path: Path) -> Identity | None:
    if not os.path.exists(path):
        return None
    status = path.stat()
    return status.st_dev, status.st_ino


def _check_replaceable(target: Path, role: str | None, overwrite: bool) -> None:
    if role or not target.is_file():
        raise PictureError(f"{target} is {role or 'not a plain file'}, and is never replaced. Name another output.")
    if not overwrite:
        raise PictureError(f"{target} already exists. Add --overwrite to replace it.")


def _filter_file(apply: Filter, source: Path, target: Path) -> None:
    picture = read_picture(source)
    check_fits(picture, target, apply.scale)
    try:
        result = apply(picture)
    except PixelOpsError as error:
        raise type(error)(f"{source}: {error}") from error
    except MemoryError:
        raise PictureError(f"{source}: there is not enough memory to filter it. Cut it into parts first.") from None
    write_picture(result, target)
