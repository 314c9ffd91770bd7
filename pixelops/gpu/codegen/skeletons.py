"""Follows a kernel's skeleton in glsl/kernels, and has a writer fill its holes.

A line `$name {` calls the writer's method of that name, with the holes filled so far. The method may open a loop, and
yields the further holes for each time that the lines up to the closing brace are to be written.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pixelops.gl.programs import read_glsl
from pixelops.gpu.texels.shader import Shader

Holes = dict[str, Any]


class Repeat(NamedTuple):
    method: str
    body: list[Repeat | str]


def follow(name: str, shader: Shader, writer: object, **holes: Any) -> None:
    def write(parts: list[Repeat | str], known: Holes) -> None:
        for part in parts:
            if isinstance(part, str):
                shader.line(part.format_map(known))
                continue
            for more in getattr(writer, part.method)(known):
                write(part.body, known | more)

    write(_skeleton(name), holes)


@functools.cache
def _skeleton(name: str) -> list[Repeat | str]:
    lines = (line.partition("//")[0].strip() for line in read_glsl(f"kernels/{name}.glsl").splitlines())
    return _parsed(filter(None, lines))


def _parsed(lines: Iterator[str]) -> list[Repeat | str]:
    parts: list[Repeat | str] = []
    while (line := next(lines, "}")) != "}":
        opening = re.fullmatch(r"\$(\w+) \{", line)
        parts.append(Repeat(opening[1], _parsed(lines)) if opening else re.sub(r"\$(\w+)", r"{\1}", line))
    return parts
