"""What compiling each program cost, and what the driver had to say about it."""

from __future__ import annotations

import ctypes
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import c_int, c_uint, c_void_p
from dataclasses import dataclass, field

from pixelops.gl import raw
from pixelops.gl.interrupts import held_signals

DEBUG_OUTPUT, DEBUG_OUTPUT_SYNCHRONOUS, DONT_CARE = 0x92E0, 0x8242, 0x1100
# How Mesa's compilers say that values did not fit in the registers.
SPILL = re.compile(r"\b[1-9]\d*:\d+ spills|(Spilled [SV]GPRs|Scratch|local): [1-9]|\b[1-9]\d* stp\b")
LISTENER = raw.PROTOTYPE(None, c_uint, c_uint, c_uint, c_uint, c_int, c_void_p, c_void_p)


@dataclass
class Compilation:
    label: str
    compile_s: float = 0.0  # CPU seconds, with the first draw: many drivers do most of the work only then
    messages: list[str] = field(default_factory=list)

    @property
    def spilled(self) -> bool:
        return any(map(SPILL.search, self.messages))


class Compilations(list[Compilation]):
    """A log of the programs that are made while it is open. The context must be current."""

    def __init__(self, gl: raw.Raw, *, listen: bool, es: bool) -> None:
        self._finish, self._heard = gl.function("glFinish"), list[str]()
        self._listener = LISTENER(self._hear)
        self._listen, self._open = None, True
        if listen:
            suffix = "KHR" * es
            control = gl.function(f"glDebugMessageControl{suffix}", *[c_uint] * 3, c_int, c_void_p, ctypes.c_ubyte)
            control(DONT_CARE, DONT_CARE, DONT_CARE, 0, None, 1)
            self._listen = gl.function(f"glDebugMessageCallback{suffix}", LISTENER, c_void_p)
            self._listen(self._listener, None)
        self._switch = gl.function("glEnable", c_uint), gl.disable
        self._turn(on=False)

    def close(self) -> None:
        self._open = False
        if self._listen:
            self._listen(LISTENER(), None)

    def _turn(self, *, on: bool) -> None:
        for flag in (DEBUG_OUTPUT, DEBUG_OUTPUT_SYNCHRONOUS) if self._listen else ():
            self._switch[not on](flag)

    def _hear(self, _source: int, _kind: int, _id: int, _severity: int, _length: int, text: int, _: int) -> None:
        self._heard.append(ctypes.string_at(text).decode(errors="replace"))

    @contextmanager
    def working_on(self, entry: Compilation) -> Iterator[None]:
        self._finish()
        self._heard.clear()
        start = time.process_time()
        try:
            with held_signals():  # the driver calls `_hear`, and would swallow its exceptions
                self._turn(on=True)
                try:
                    yield
                    self._finish()
                finally:
                    self._turn(on=False)  # NVIDIA also talks about buffers and textures, at any time
        finally:
            entry.compile_s += time.process_time() - start
            entry.messages += self._heard

    def watching(self, entry: Compilation, draw: Callable[[], object]) -> Callable[[], None]:
        """`draw`, with its first call put down to `entry`, and any later one that makes the driver compile again."""
        drawn = False

        def watched() -> None:
            nonlocal drawn
            if not self._open:
                draw()
                return
            part = Compilation(entry.label)
            with self.working_on(part):
                draw()
            if news := [message for message in part.messages if not drawn or message not in entry.messages]:
                entry.messages += news
            if news or not drawn:
                entry.compile_s += part.compile_s
            drawn = True

        return watched
