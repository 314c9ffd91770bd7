"""Which files are the inputs, and where each result goes."""

from __future__ import annotations

import contextlib
import itertools
import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pixelops.media import formats
from pixelops.media.formats import Format
from pixelops.support.errors import InputError

Identity = tuple[int, int]


@dataclass
class Route:
    source: Path
    target: Path
    format: Format | None  # None keeps the input's
    comparison: Path | None = None
    renamed: bool = False  # its usual name was another input's too


def identity(path: Path) -> Identity | None:
    """Tells files apart as the file system does, since links and letter case give one file several names."""
    try:
        status = os.stat(os.path.realpath(path))
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def located(path: Path) -> Path:
    """Where writing to `path` would land, once its missing folders are made."""
    return Path(os.path.realpath(path.parent), path.name)


def names_one_file(inputs: Sequence[Path], output: str) -> bool:
    """Otherwise `output` is a folder."""
    if os.path.isdir(output) or output.endswith(("/", os.sep)):
        return False
    if len(inputs) == 1 and not os.path.isdir(inputs[0]):
        return True
    if formats.by_suffix(Path(output)) or os.path.lexists(output):
        raise InputError(f"{output} names one file, but the inputs need a folder. Name a folder.")
    return False


def route_to_file(source: Path, target: Path, format: Format | None, compare: bool) -> Route:
    by_name = formats.by_suffix(target)
    if not (by_name or format):
        raise InputError(f"{target}: end an output's name in / for a folder, or in one of: {formats.NAMES}.")
    if by_name and format and by_name != format:
        raise InputError(f"{target} is the name of a {by_name.name} file, but --format says {format.name}.")
    return Route(source, target, by_name or format, _comparison(target) if compare else None)


def routes_to_folder(inputs: Sequence[Path], folder: Path, format: Format | None, compare: bool) -> list[Route]:
    """The tree of a lone folder is kept below `folder`. Among several inputs, a folder keeps its own name too.

    In a folder, a picture `format` leaves the videos in theirs, and a video `format` the pictures.
    """
    found: dict[Path, Route] = {}
    for given in inputs:
        if not os.path.isdir(given):
            places = [(given, folder / given.name)]
        elif identity(given) == identity(folder):
            raise InputError(f"{folder} is an input folder, where results would mix with inputs. Name another.")
        else:
            root = folder / Path(os.path.abspath(given)).name if len(inputs) > 1 else folder
            places = [(path, root / path.relative_to(given)) for path in _walk(given, _barrier(given, folder), set())]
        for source, target in places:  # a file that is named twice is filtered once
            wanted = format if source == given or _is_video(format) == _is_video(formats.by_suffix(source)) else None
            found.setdefault(located(source), Route(source, _with_suffix(target, source, wanted), wanted))
    if not found:
        raise InputError(f"There are no pictures or videos in {', '.join(map(str, inputs))}.")
    _separate([found[place] for place in sorted(found)], compare)  # the inputs' order must not decide a name
    return list(found.values())


def _barrier(given: Path, output: Path) -> Path | None:
    """The output folder, unless it holds the input folder."""
    real = Path(os.path.realpath(output))
    return None if Path(os.path.realpath(given)).is_relative_to(real) else real


def _walk(folder: Path, barrier: Path | None, above: set[Identity | None]) -> Iterator[Path]:
    """Links are followed, but not into the output folder or round in a circle. Hidden names are passed over."""
    above = above | {identity(folder), identity(barrier) if barrier else None}
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError:
        yield folder  # to be reported as an input that cannot be read
        return
    for path in paths:
        if not os.path.isdir(path):
            # Cameras' raw files start as TIFFs do, and sound files as videos do.
            content = None if formats.by_suffix(path) else _content(path)
            if formats.by_suffix(path) or (content and content != formats.TIFF and not content.muxer):
                yield path
        elif identity(path) not in above and barrier not in Path(os.path.realpath(path)).parents:
            yield from _walk(path, barrier, above)


def _is_video(format: Format | None) -> bool:
    return bool(format and format.muxer)


def _content(path: Path) -> Format | None:
    with contextlib.suppress(OSError):
        return formats.by_content(path) if path.is_file() else None
    return None


def _with_suffix(target: Path, source: Path, format: Format | None) -> Path:
    if not format or formats.by_suffix(target) == format:
        return target
    return target.with_name((target.stem if formats.by_suffix(source) else target.name) + format.suffixes[0])


def _separate(routes: list[Route], compare: bool) -> None:
    """Give every output a place of its own: a.jpg.webp beside a.png.webp, or else a-2.webp."""
    wanted = Counter(_place(route.target) for route in routes)
    taken = {place for place, count in wanted.items() if count == 1}

    def claim(path: Path) -> Path:
        numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
        free = next(name for name in itertools.chain([path], numbered) if _place(name) not in taken)
        taken.add(_place(free))
        return free

    for route in routes:
        if wanted[_place(usual := route.target)] > 1:
            converted = usual.name != route.source.name
            route.target = claim(usual.with_name(route.source.name + usual.suffix) if converted else usual)
            route.renamed = route.target != usual
    for route in routes if compare else ():
        route.comparison = claim(_comparison(route.target))


def _place(path: Path) -> str:
    """The same for any two names that some file system takes for one."""
    return unicodedata.normalize("NFD", str(located(path))).casefold()


def _comparison(target: Path) -> Path:
    return target.with_name(f"{target.stem}.compare.png")
