"""Builds the text of one fragment shader: unique names, no value computed twice, nothing invariant in a loop."""

from __future__ import annotations

import functools
import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from string import Template

import numpy as np

from pixelops.gl.programs import read_glsl
from pixelops.gpu.texels.index import Atom, Index, Open, Scaled, Variable, size_of
from pixelops.support.sizes import ceil_div, same
from pixelops.support.symbols import Symbol
from pixelops.support.tensor import is_float

LARGEST_LITERAL = 16  # larger numbers probably come from the size of the input, so they are uniforms
NAME = re.compile(r"\b[a-z]+_\d+\b")
STEMS = {"int": "i", "bool": "ok"}
CALL = re.compile(r"\bpx_(\w+)\s*\(")


Origin = tuple[str, str]  # where a tensor starts in its texture


def vector_type(dtype: np.dtype) -> str:
    return "vec4" if is_float(dtype) else "ivec4"


@dataclass
class Scope:
    floor: int  # nothing moves out past this depth
    lines: list[str] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)  # names by expression


class Shader:
    """A `general` shader takes even the numbers of channels as uniforms, so that many layers share its program."""

    def __init__(self, origin: tuple[int, int], *, general: bool = False) -> None:
        self.general = general
        self.declarations: list[str] = []
        self.definitions: dict[str, None] = {}  # functions that formulas bring with them
        self.looped = False
        self.corners: dict[Hashable, int] = {}  # the first uniform of each
        self._largest_literal = LARGEST_LITERAL
        self._scopes = [Scope(0)]
        self._indices: dict[Index, str] = {}
        self._homes: dict[str, Scope] = {}
        self._integers: dict[Hashable, tuple[int, int]] = {}  # slot and value
        self._floats: dict[Hashable, tuple[int, float]] = {"inf": (0, np.inf), "nan": (1, np.nan), "one": (2, 1.0)}
        self.origin = self.corner(origin, "target")

    # Values

    def let(self, kind: str, expression: str, stem: str = "") -> str:
        """Name a value, in the outermost scope that has all it needs."""
        if expression in self._homes:
            return expression
        for scope in self._scopes:
            if name := scope.values.get(expression):
                return name
        needed = {id(self._homes.get(name)) for name in NAME.findall(expression)}
        depth = max((depth for depth, scope in enumerate(self._scopes) if id(scope) in needed), default=0)
        scope = self._scopes[max(depth, self._scopes[-1].floor)]
        name = scope.values[expression] = self._new_name(scope, stem or STEMS.get(kind, "value"))
        scope.lines.append(f"{kind} {name} = {expression};")
        return name

    def variable(self, kind: str, value: str, stem: str) -> str:
        """A name that statements may assign to. Use it in `let` only after the last assignment."""
        name = self.new_name(stem)
        self.line(f"{kind} {name} = {value};")
        return name

    def new_name(self, stem: str) -> str:
        """For a variable that the next line declares."""
        return self._new_name(self._scopes[-1], stem)

    @property
    def length(self) -> int:
        return len(self._homes)

    def visible(self, name: str) -> bool:
        return any(scope is self._homes[name] for scope in self._scopes)

    def line(self, statement: str) -> None:
        self._scopes[-1].lines.append(statement)

    def _new_name(self, scope: Scope, stem: str) -> str:
        name = f"{stem}_{len(self._homes)}"
        self._homes[name] = scope
        return name

    # Uniforms. The role keeps a width apart from a height that happens to equal it: the text must not depend on that.

    def size(self, value: int, role: Hashable) -> str:
        slot, _ = self._integers.setdefault((role, value), (len(self._integers), value))
        return f"I[{slot // 4}].{'xyzw'[slot % 4]}"

    def real(self, value: float, role: Hashable) -> str:
        slot, _ = self._floats.setdefault(
            (role, value if isinstance(value, Symbol) else repr(value)), (len(self._floats), value)
        )
        return f"F[{slot // 4}].{'xyzw'[slot % 4]}"

    def corner(self, origin: tuple[int, int], role: Hashable) -> Origin:
        """Two uniforms in a row."""
        self.corners.setdefault(role, len(self._integers))
        return self.size(origin[0], (role, "left")), self.size(origin[1], (role, "top"))

    def number(self, value: int, role: Hashable) -> str:
        return str(value) if abs(value) <= self._largest_literal else self.size(value, role)

    def _offset(self, value: int, role: Hashable) -> str:
        """Beyond a small window's taps, it may be where a slice or a part starts, which differs from layer to layer."""
        hidden = self.general and self._largest_literal == LARGEST_LITERAL and abs(value) > 3
        return self.size(value, role) if hidden else self.number(value, role)

    @contextmanager
    def literal_numbers(self) -> Iterator[None]:
        """For indices that are known not to depend on the size of the input."""
        self._largest_literal = 2**31
        yield
        self._largest_literal = LARGEST_LITERAL

    # Indices

    def index(self, index: Index) -> str:
        if not index.terms:
            return self.number(index.offset, None)
        if index not in self._indices or not self.visible(self._indices[index]):
            # NVIDIA's compiler gets a texel coordinate of the form `constant - variable` wrong, unless it is hidden.
            backward = any(factor < 0 for _, factor in index.terms)
            number, offset = (self.size, self.size) if backward else (self.number, self._offset)
            parts = [
                self._atom(atom) if factor == 1 else self.let("int", f"{self._atom(atom)} * {number(factor, atom)}")
                for atom, factor in index.terms
            ]
            total = self.let("int", " + ".join(parts))
            self._indices[index] = (
                self.let("int", f"{total} + {offset(index.offset, total)}") if index.offset else total
            )
        return self._indices[index]

    def opaque(self, expression: str, count: int) -> Index:
        """An index that the algebra cannot see into."""
        return Index.variable(self.let("int", expression), count)

    def split(self, value: str, by: int, largest: int, role: Hashable) -> tuple[str, str]:
        """Quotient, which is at most `largest`, and remainder of a division by a uniform."""
        divisor = self.size(by, role)
        estimate = f"divide({value}, {divisor}, {self.real(1 / by, role)})"
        quotient = self.let("int", estimate if largest < 2**22 else f"{value} / {divisor}")
        return quotient, f"{value} - {quotient} * {divisor}"

    def _atom(self, atom: Atom) -> str:
        if isinstance(atom, Variable):
            return atom.name
        if isinstance(atom, Open):
            return self.size(atom.size, None)
        if isinstance(atom, Scaled):
            return self.let("int", f"{self.index(atom.index_)} * {self._atom(atom.factor)}")
        value, by = self.index(atom.dividend), size_of(atom.divisor)
        if isinstance(atom.divisor, Open) or by > self._largest_literal:
            both = self.split(value, by, atom.dividend.ceiling // by, value)
        elif by & (by - 1):
            both = f"{value} / {by}", f"{value} % {by}"
        else:
            both = f"{value} >> {by.bit_length() - 1}", f"{value} & {by - 1}"
        return self.let("int", both[atom.remainder])

    # Control flow

    @contextmanager
    def loop(self, count: int, end: str = "", start: str = "0", step: str = "1") -> Iterator[Index]:
        """Run an index up to `count`. If `end` is given, it holds that number."""
        if same(count, 1):
            yield Index()
            return
        self.looped = True
        scope = Scope(self._scopes[-1].floor)
        name = self._new_name(scope, "step")
        with self._block(f"for (int {name} = {start}; {name} < {end or count}; {name} += {step})", scope):
            yield Index.variable(name, count)

    @contextmanager
    def branch(self, head: str) -> Iterator[None]:
        """`head` is `if (...)`, `else if (...)` or `else`."""
        with self._block(head, Scope(len(self._scopes))):
            yield

    @contextmanager
    def _block(self, head: str, scope: Scope) -> Iterator[None]:
        self._scopes.append(scope)
        yield
        self._scopes.pop()
        self._scopes[-1].lines += [f"{head} {{", *(f"    {line}" for line in scope.lines), "}"]

    # The result

    def source(self, output_type: str, outputs: Sequence[str]) -> str:
        lines = self._scopes[0].lines + [f"O[{layer}] = {value};" for layer, value in enumerate(outputs)]
        body = "\n".join(f"    {line}" for line in lines)
        own = "".join(self.definitions)
        return Template(read_glsl("draw.frag")).substitute(
            integers=ceil_div(len(self._integers), 4) or 1,
            floats=ceil_div(len(self._floats), 4),
            declarations="\n".join(self.declarations),
            output_type=output_type,
            layers=len(outputs),
            functions="\n".join([read_glsl("index.glsl"), *_functions(own + body, {}).values(), own]),
            body=body,
        )

    def uniforms(self) -> tuple[list[int], list[float]]:
        """What to fill the arrays `I` and `F` with, in whole vectors."""
        integers, floats = ([value for _, value in slots.values()] for slots in (self._integers, self._floats))
        return integers + [0] * (-len(integers) % 4), floats + [0.0] * (-len(floats) % 4)  # type: ignore[return-value]


@functools.cache
def library_length(form: str) -> int:
    """The characters in the library functions that a formula calls."""
    return sum(map(len, _functions(form, {}).values()))


def _functions(text: str, found: dict[str, str], caller: str = "") -> dict[str, str]:
    """The library functions that `text` calls, each after those that it calls itself."""
    for name in CALL.findall(text):
        if name != caller and name not in found:
            source = read_glsl(f"functions/{name}.glsl")
            _functions(source, found, name)
            found[name] = source
    return found
