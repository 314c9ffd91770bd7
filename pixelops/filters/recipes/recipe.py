"""A recipe says in TOML what a model's file does not: where to get it, and what to do before and after it."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from pixelops.filters.recipes.options import Options
from pixelops.support.errors import InputError, ModelError
from pixelops.support.text import printable

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

VERSION = 1
SUFFIX = ".recipe.toml"
OPTIONS = ("input_range", "output_range", "channel_order", "model_output", "inputs", "state", "work_size", "cutout")
CHOICES = {"fit": ("short", "between"), "edges": ("edge", "reflect"), "mask": ("soft", "fill", "keep")}


@dataclass(frozen=True)
class File:
    sha256: str
    url: str = ""
    bytes: int = 0

    def __post_init__(self) -> None:
        _check_types(self, {"sha256": "", "url": "", "bytes": 0})
        plain = self.name not in ("", ".", "..") and not {*self.name} & {*"/\\:\0"}
        if self.url and not (urlsplit(self.url).scheme in ("http", "https") and plain):
            raise InputError(f"{self.url!r} is not the http or https address of a file.")

    @property
    def name(self) -> str:
        return unquote(urlsplit(self.url).path.rpartition("/")[2])


@dataclass(frozen=True)
class Recipe:
    """docs/recipes.md explains each field."""

    job: str = ""
    licence: str = ""
    files: tuple[File, ...] = ()
    tested: bool = True
    options: Options = field(default_factory=Options)
    work_side: int = 0
    fit: str = "short"
    multiple: int = 1
    brighten: bool = False
    edges: str = "edge"
    reach: int = 0
    mask: str = "soft"
    whole: bool = False
    palette: bool = False
    quantization: str = ""
    for_jpeg: str = ""

    def __post_init__(self) -> None:
        _check_types(self, {each.name: each.default for each in fields(self) if each.name != "options"})
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise InputError(f"{name} is one of {', '.join(choices)}, not {getattr(self, name)!r}.")
        if not self.multiple:
            raise InputError("multiple is 1 or more.")

    @classmethod
    def of(cls, table: Mapping[str, Any]) -> Recipe:
        known = [*(each.name for each in fields(cls) if each.name != "options"), *OPTIONS]
        if unknown := table.keys() - known:
            raise InputError(f"It has no field {min(unknown)!r}. Its fields are {', '.join(known)}.")
        try:
            files = tuple(File(**entry) for entry in table.get("files", ()))
        except TypeError as error:
            raise InputError("Each of its files is a table with url, sha256 and perhaps bytes.") from error
        options = Options(**{name: value for name, value in table.items() if name in OPTIONS})
        own = {name: value for name, value in table.items() if name not in (*OPTIONS, "files")}
        return cls(files=files, options=options, **own)

    def work_shape(self, height: int, width: int) -> tuple[int, int]:
        """The size with the picture's proportions whose short side is `work_side`, in steps of `multiple`."""
        between = self.fit == "between"
        stays = between and min(height, width) <= self.work_side <= max(height, width)
        sides = (side if stays else side * self.work_side / min(height, width) for side in (height, width))
        rows, columns = (max(int(side / self.multiple + 0.5 * (not between)), 1) for side in sides)
        return rows * self.multiple, columns * self.multiple


def _check_types(record: object, defaults: Mapping[str, Any]) -> None:
    for name, default in defaults.items():
        value = getattr(record, name)
        if type(value) is not type(default) or (isinstance(value, int) and value < 0):
            kind = {str: "text", bool: "true or false"}.get(type(default), "a whole number from 0 up")
            raise InputError(f"{name} is {kind}, not {value!r}.")


def read_table(path: Path) -> dict[str, Any]:
    """A TOML file of a version that this release knows."""
    table = tomllib.loads(path.read_text("utf-8-sig"))
    if (version := table.pop("version", None)) != VERSION:
        later = isinstance(version, int) and version > VERSION
        raise InputError("It is for a later pixelops. Upgrade." if later else f"It must say `version = {VERSION}`.")
    return table


def read_recipe(path: Path) -> Recipe:
    try:
        table = read_table(path)
        for name, value in table["inputs"].items() if isinstance(table.get("inputs"), dict) else ():
            if isinstance(value, str) and (path.parent / value).is_file():  # a picture beside the recipe
                table["inputs"][name] = str(path.parent / value)
        return Recipe.of(table)
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ModelError(printable(f"Cannot use the recipe {str(path)!r}: {str(cause).rstrip('.')}.")) from error
