"""A private OpenGL context that is current only while it is in use."""

from __future__ import annotations

import functools
import gc
import os
import re
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from ctypes import c_uint
from typing import Any, NoReturn

import glcontext
import moderngl

from pixelops.gl import raw
from pixelops.gl.compilations import Compilations
from pixelops.gl.current import Binding, current, switch
from pixelops.gl.egl import EglContext
from pixelops.gl.families import family_of, is_software
from pixelops.gl.interrupts import SureExit, held_signals
from pixelops.gl.limits import Limits
from pixelops.gl.linking import Linker
from pixelops.gl.memory import Memory, default_limit
from pixelops.support.errors import DeviceError, DeviceMemoryError

REMEDY = {
    "win32": "Install the GPU maker's driver: the one that comes with Windows has no OpenGL 3.",
    "darwin": "Ask the window for a core profile: a legacy one stops at OpenGL 2.1.",
}.get(
    sys.platform, "Install your GPU's OpenGL driver; on Debian or Ubuntu: apt install libegl1 libgl1 libgl1-mesa-dri."
)
CLOSED = "This GPUPixelOps is closed. Make a new one."
FORKED = "OpenGL does not survive fork. Start processes with multiprocessing's 'spawn' method."
OUT_OF_MEMORY, CONTEXT_LOST = 0x0505, 0x0507
ERRORS = {0x0500: "INVALID_ENUM", 0x0501: "INVALID_VALUE", 0x0502: "INVALID_OPERATION"}
MOST_ERRORS = 8  # a driver keeps one flag for each kind, and a lost context reports errors for ever
# The extensions that tell of a GPU reset, on OpenGL and on ES, and the suffix of each one's function.
ROBUSTNESS = {"GL_ARB_robustness": "ARB", "GL_EXT_robustness": "EXT"}


@functools.cache
def _drivers_process() -> int:
    """The one that first used OpenGL. A forked child inherits the driver without its threads, and would hang in it."""
    return os.getpid()


def _create(es: bool, gpu: int) -> Any:
    """A loader for moderngl, with its context current."""
    attempts: list[Callable[[], Any]] = []
    if sys.platform not in ("win32", "darwin"):
        attempts.append(lambda: EglContext(es=es, gpu=gpu))
    elif es:
        raise DeviceError("OpenGL ES needs EGL, which pixelops uses only on Linux. Unset PIXELOPS_GL.")
    if not es and not gpu:
        native = glcontext.default_backend
        attempts += [lambda v=v: native()(mode="standalone", glversion=v) for v in (330, 310)]  # type: ignore[misc]
    causes = []
    for attempt in attempts:
        try:
            return attempt()
        except Exception as error:  # glcontext raises plain Exceptions
            causes.append(str(error))
    if gpu:
        raise DeviceError(f"There is no GPU number {gpu}. `pixelops doctor` lists those that can be chosen.")
    raise DeviceError(f"No OpenGL context could be made ({'; '.join(dict.fromkeys(causes))}). {REMEDY}")


def _destroy(loader: Any, finish: Callable[[], object], binding: Binding | None, process: int) -> None:
    if os.getpid() == process:
        before = current()
        with suppress(DeviceError):  # it may be lost
            switch(before, binding)
            finish()  # NVIDIA's driver crashes later on if a context is destroyed with work pending
        switch(current(), None)
        loader.release()
        switch(None, None if before == binding else before)


class Context:
    """`with context:` takes the lock, makes the context current, and afterwards puts back what was there.

    Leaving the block raises `DeviceError` if OpenGL reported an error inside it.
    """

    def __init__(self, *, es: bool = False, gpu: int = 0) -> None:
        self._begin()
        self.closed = False
        self._outer = current()
        switch(self._outer, None)
        try:
            loader = _create(es, gpu)
            self._binding = current()
            self.raw = raw.Raw(loader.load_opengl_function)
            finish = self.raw.function("glFinish")
            self._finalizer = weakref.finalize(self, _destroy, loader, finish, self._binding, self._process)
            self._finalizer.atexit = False  # the driver may be gone by then
            self._describe(loader)
            self.raw.disable(raw.DITHER)
            self.linker.use_threads()
        finally:
            switch(current(), self._outer)

    def _begin(self) -> None:
        self._process = _drivers_process()
        if os.getpid() != self._process:
            raise DeviceError(FORKED)
        self._lock = threading.RLock()
        self._depth = self._thread = 0
        self._arrived = False
        self.lost = False
        self._paused_collector = False
        self.checks_results = True  # False for a device that only compiles
        self.compilations: Compilations | None = None  # while somebody wants to know

    def _describe(self, loader: Any) -> None:
        self.renderer, self.version = self.raw.text(raw.RENDERER), self.raw.text(raw.VERSION)
        self.es = self.version.startswith("OpenGL ES")
        self.software = is_software(self.renderer)
        # moderngl would call functions that an older driver lacks, and crash.
        if [*map(int, re.findall(r"\d+", self.version)[:2])] < [3, 0 if self.es else 1]:
            raise DeviceError(f"{self.renderer} offers only OpenGL {self.version}, not 3.1 or ES 3.0. {REMEDY}")
        # moderngl hands the newest context to anyone who calls get_context(), such as the host application.
        hosts = moderngl._store.default_context  # type: ignore[attr-defined]
        try:
            with held_signals():
                self.gl = moderngl.create_context(require=300, standalone=True, context=loader)
        finally:
            moderngl._store.default_context = hosts  # type: ignore[attr-defined]
        self.gl.gc_mode = "context_gc"
        self._errors()  # moderngl asks for things that older drivers and ES do not have
        code, extensions = self.gl.version_code, self.gl.extensions
        self.has_fences = self.es or code >= 320 or "GL_ARB_sync" in extensions
        timers = not self.es and (code >= 330 or "GL_ARB_timer_query" in extensions)
        self.has_clock = timers and self.raw.timestamp_bits() > 0
        family = family_of(self.raw.text(raw.VENDOR), self.renderer, self.version)
        self.limits = Limits.read(self.raw, code, extensions, family, es=self.es, software=self.software)
        self.memory = Memory(self.gl, default_limit(self.raw, extensions, self.limits))
        self.linker = Linker(self.raw, extensions, es=self.es)
        self.shared = weakref.WeakValueDictionary[type, Any]()  # one of each class, for all that use this context
        self._errors()  # a refused query has been given a safe answer
        # Zink can let an upload overtake the clearing of its texture.
        self.waits_to_upload = self.renderer.startswith("zink")
        self.was_reset: Callable[[], int] = lambda: 0
        for extension in ROBUSTNESS.keys() & extensions:
            self.was_reset = self.raw.function(f"glGetGraphicsResetStatus{ROBUSTNESS[extension]}", result=c_uint)

    def lock(self) -> threading.RLock:
        """For work that threads must take turns at, though it makes no OpenGL call."""
        if self.closed or self.lost or os.getpid() != self._process:
            self._refuse()
        return self._lock

    def _refuse(self) -> NoReturn:
        if self.lost and not self.closed:
            self.lose()
        raise DeviceError(CLOSED if self.closed else FORKED)

    def lose(self) -> NoReturn:
        """Refuse all work from now on: whatever a lost context gives is wrong."""
        self.lost = True
        raise DeviceError(f"The context on {self.renderer} is lost, as after a GPU reset. Make a new GPUPixelOps.")

    def __enter__(self) -> Context:
        if os.getpid() != self._process:
            self._refuse()
        depth = self.depth()
        try:  # Ctrl-C may strike after any call, but never between a lock and its `with`
            with self._lock:
                if self.closed or self.lost:
                    self._refuse()
                self._thread = threading.get_ident()
                self._depth += 1
                self._lock.acquire()
            # The host's garbage must wait: its finalisers delete by name, in whichever context is current.
            if not depth and self._arrive() and gc.isenabled():
                self._paused_collector = True
                gc.disable()
        except BaseException:
            self.unwind(depth)
            raise
        return self

    @SureExit
    def __exit__(self, failure: object, *details: object) -> None:
        depth = self._depth - 1
        try:
            if not depth:
                self.gl.gc()
                if (errors := self._errors()) and failure is None:
                    self._raise_for(errors, "running the model")
        finally:
            self.unwind(depth)

    def depth(self) -> int:
        """How many `with` blocks this thread is inside."""
        return self._depth * (self._thread == threading.get_ident())

    def unwind(self, depth: int) -> None:
        """Leave this thread's blocks until so many remain. If Ctrl-C cuts that short, it can be called again."""
        while self.depth() > depth:
            try:
                self._give_back()
            except BaseException:
                self._give_back()
                raise
            finally:
                self._depth -= 1
                self._lock.release()

    def _give_back(self) -> None:
        if self._depth == 1:
            try:
                if self._arrived:
                    self._leave()
                    self._arrived = False
            finally:
                if self._paused_collector:
                    gc.enable()
                    self._paused_collector = False

    def _arrive(self) -> bool:
        """Get ready for our calls, having set `_arrived` before any change. True if the thread has a host's context."""
        outer = current()
        self._outer, self._arrived = None if outer == self._binding else outer, True
        switch(self._outer, self._binding)
        return self._outer is not None

    def _leave(self) -> None:
        if self._binding and self._binding.api.getters[-1]() == self._binding.handles[-1]:
            self.raw.flush()
        switch(self._binding, self._outer)

    def own(self, item: Any) -> Any:
        """Note something for `close` to release. A private context takes everything with it anyway."""
        return item

    def new_compilations(self) -> Compilations:
        return Compilations(self.raw, listen="GL_KHR_debug" in self.gl.extensions, es=self.es)

    def claim_units(self, count: int) -> None:
        """Say that a program reads the first `count` texture units. In a private context they are all ours."""

    def check(self, doing: str) -> None:
        """OpenGL fails in silence until it is asked."""
        if errors := self._errors():
            self._raise_for(errors, doing)

    def _errors(self) -> list[int]:
        """Take every flag, or those left would be blamed on later work."""
        errors: list[int] = []
        while (error := self.raw.error()) and len(errors) < MOST_ERRORS:
            errors.append(error)
        return errors

    def _raise_for(self, errors: list[int], doing: str) -> NoReturn:
        if CONTEXT_LOST in errors or self.was_reset():
            self.lose()
        if OUT_OF_MEMORY in errors:
            raise DeviceMemoryError(f"{self.renderer} ran out of memory while {doing}. Use a smaller input or fp16.")
        name = f"GL_{ERRORS[errors[0]]}" if errors[0] in ERRORS else f"error 0x{errors[0]:04X}"
        raise DeviceError(f"{self.renderer} reported {name} while {doing}. Run `pixelops doctor`, or use CPUOps.")

    def close(self) -> None:
        """Destroy the context, and with it every object in it."""
        self.closed = True
        if os.getpid() == self._process:
            with self._lock:
                self._finalizer()
