"""Which files are the inputs, and where each result goes."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pixelops.batch.tasks import Settings
from pixelops.media import formats
from pixelops.media.content import Content, identify
from pixelops.media.failures import reporting
from pixelops.media.formats import Format
from pixelops.support.errors import InputError, PixelOpsError

Identity = tuple[int, int]

ALSO_TEXT = (".ts", ".mts")  # TypeScript's suffixes too


@dataclass(slots=True)
class Route:
    source: Path
    target: Path
    format: Format | None  # None keeps the input's
    comparison: Path | None = None
    relative: Path | None = None  # its place below the input folder
    reason: str = ""  # why it does not get its usual name


def identity(path: Path) -> Identity | None:
    """Tells files apart as the file system does, since links and letter case give one file several names."""
    try:
        status = os.stat(path)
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


def file_format(target: Path, format: Format | None) -> Format | None:
    by_name = formats.by_suffix(target)
    if not (by_name or format):
        raise InputError(f"{target}: end an output's name in / for a folder, or in one of: {formats.NAMES}.")
    if by_name and format and by_name != format:
        raise InputError(f"{target} is the name of a {by_name.name} file, but --format says {format.name}.")
    return by_name or format


def route_to_file(source: Path, target: Path, format: Format | None, compare: bool) -> Route:
    return Route(source, target, file_format(target, format), comparison_for(target) if compare else None)


def routes_to_folder(inputs: Sequence[Path], folder: Path, settings: Settings, others: Counter[str]) -> list[Route]:
    """The tree of a lone folder is kept below `folder`. Among several inputs, a folder keeps its own name too.

    In a folder, a picture `format` leaves the videos in theirs, and a video `format` the pictures.
    `others` counts what is passed over, by suffix.
    """
    found: dict[tuple[str, str], Route] = {}
    real = functools.cache(os.path.realpath)  # of folders, which are far fewer than files
    for given in inputs:
        if not os.path.isdir(given):
            places: Iterable[tuple[Path, Path]] = [(given, folder / given.name)]
        elif identity(given) == identity(located(folder)):
            raise InputError(f"{folder} is an input folder, where results would mix with inputs. Name another.")
        else:
            root = folder / Path(os.path.abspath(given)).name if len(inputs) > 1 else folder
            places = _walk(given, root, _barrier(given, folder), set(), others)
        for source, target in places:
            if route := _route(source, target, settings, named=source is given):  # one named twice is filtered once
                route.relative = source.relative_to(given) if settings.mask and source is not given else None
                found.setdefault((real(os.path.dirname(source)), source.name), route)
            else:
                others[source.suffix.lower() or "without a suffix"] += 1
    if not found:
        rest = f" {summary(others)}." * bool(others)
        raise InputError(f"There are no pictures or videos in {', '.join(map(str, inputs))}.{rest}")
    _separate(
        [found[place] for place in sorted(found)], settings.compare, real
    )  # the inputs' order must not decide a name
    return list(found.values())


def summary(others: Counter[str]) -> str:
    kinds = [f"{count} {kind}" for kind, count in others.most_common(6)] + ["..."] * (len(others) > 6)
    return f"{others.total()} passed over ({', '.join(kinds)})" if others else ""


def comparison_for(target: Path) -> Path:
    return target.with_name(f"{target.stem}.compare.png")


def _route(source: Path, target: Path, settings: Settings, *, named: bool) -> Route | None:
    """None for a file in a folder that is no picture or video. A suffix that promises one is believed."""
    by_name = own = formats.by_suffix(source)
    format, foreign = settings.format, ""
    if not by_name or source.suffix.lower() in ALSO_TEXT:
        if content := _content(source):
            own, foreign = content.format, content.foreign
        elif not (named or os.path.isdir(source)):
            return None
    wanted = format if named or (format and own and bool(format.muxer) == bool(own.muxer)) else None
    reason = ""
    if own and not wanted and (foreign or settings.format_for(own) != own):
        wanted, reason = (
            settings.format_for(own),
            f"{foreign} cannot be written" if foreign else "it needs transparency",
        )
    if wanted and wanted != by_name:
        target = target.with_name((target.stem if by_name or foreign else target.name) + wanted.suffixes[0])
    return Route(source, target, wanted, reason=reason)


def _content(path: Path) -> Content | None:
    with contextlib.suppress(PixelOpsError), reporting("read it"):
        if path.is_file():
            with path.open("rb") as file:
                content = identify(file, path.suffix)
                if not content.codec:
                    content.measure(file)  # sound files start as videos do
            return content
    return None


def _barrier(given: Path, output: Path) -> Path | None:
    """The output folder, unless it holds the input folder."""
    real = Path(os.path.realpath(output))
    return None if Path(os.path.realpath(given)).is_relative_to(real) else real


def _walk(
    folder: Path, target: Path, barrier: Path | None, above: set[Identity | None], others: Counter[str]
) -> Iterator[tuple[Path, Path]]:
    """Each file, and its place below `target`. Links are followed, but not into the output or round in a circle."""
    above = above | {identity(folder), identity(barrier) if barrier else None}
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        yield folder, target  # to be reported as an input that cannot be read
        return
    for entry in entries:
        path = folder / entry.name
        if entry.name.startswith("."):
            others["hidden"] += 1
        elif not (os.path.isdir(path) if entry.is_symlink() else entry.is_dir()):
            yield path, target / entry.name
        elif identity(path) not in above and barrier not in Path(os.path.realpath(path)).parents:
            yield from _walk(path, target / entry.name, barrier, above, others)


def _separate(routes: list[Route], compare: bool, real: Callable[[str], str]) -> None:
    """Give every output a place of its own: a.jpg.webp beside a.png.webp, or else a-2.webp."""

    def place_of(path: Path) -> str:
        """The same for any two names that some file system takes for one."""
        folder, name = os.path.split(path)
        return unicodedata.normalize("NFD", f"{real(folder)}/{name}").casefold()

    places = [place_of(route.target) for route in routes]
    wanted = Counter(places)
    taken = {place for place, count in wanted.items() if count == 1}

    def claim(path: Path) -> Path:
        numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
        free = next(name for name in itertools.chain([path], numbered) if place_of(name) not in taken)
        taken.add(place_of(free))
        return free

    for route, place in zip(routes, places, strict=True):
        if wanted[place] > 1:
            usual = route.target
            converted = usual.name != route.source.name
            route.target = claim(usual.with_name(route.source.name + usual.suffix) if converted else usual)
            route.reason = "another input has its name" if route.target != usual else route.reason
    for route in routes if compare else ():
        route.comparison = claim(comparison_for(route.target))
