"""A private OpenGL context that is current only while it is in use."""

from __future__ import annotations

import gc
import os
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

import glcontext
import moderngl

from pixelops.errors import DeviceError
from pixelops.gl import raw
from pixelops.gl.current import Binding, current, switch
from pixelops.gl.egl import EglContext
from pixelops.gl.limits import Limits

SOFTWARE = ("llvmpipe", "softpipe", "swiftshader", "software", "basic render")
REMEDY = "Install your GPU's OpenGL driver; on Debian or Ubuntu: apt install libegl1 libgl1 libgl1-mesa-dri."


def _create(es: bool) -> Any:
    """A loader for moderngl, with its context current."""
    attempts: list[Callable[[], Any]] = []
    if sys.platform not in ("win32", "darwin"):
        attempts.append(lambda: EglContext(es=es))
    if not es:
        native = glcontext.default_backend
        attempts += [lambda v=v: native()(mode="standalone", glversion=v) for v in (330, 310)]  # type: ignore[misc]
    causes = []
    for attempt in attempts:
        try:
            return attempt()
        except Exception as error:  # glcontext raises plain Exceptions
            causes.append(str(error))
    raise DeviceError(f"No OpenGL context could be made ({'; '.join(dict.fromkeys(causes))}). {REMEDY}")


def _destroy(loader: Any, binding: Binding | None, process: int) -> None:
    if os.getpid() == process:
        before = current()
        switch(before, None)
        loader.release()
        switch(None, None if before == binding else before)


class Context:
    """`with context:` takes the lock, makes the context current, and afterwards puts back what was there.

    Leaving the block raises `DeviceError` if OpenGL reported an error inside it.
    """

    def __init__(self, *, es: bool = False) -> None:
        self._begin()
        self.closed = False
        self._outer = current()
        switch(self._outer, None)
        try:
            loader = _create(es)
            self._binding = current()
            self._finalizer = weakref.finalize(self, _destroy, loader, self._binding, self._process)
            self._finalizer.atexit = False  # the driver may be gone by then
            self.raw = raw.Raw(loader.load_opengl_function)
            self._describe(loader)
            self.raw.disable(raw.DITHER)
        finally:
            switch(current(), self._outer)

    def _begin(self) -> None:
        self._lock = threading.RLock()
        self._depth = 0
        self._process = os.getpid()
        self._paused_collector = False

    def _describe(self, loader: Any) -> None:
        self.renderer: str = self.raw.string(raw.RENDERER).decode(errors="replace")
        self.version: str = self.raw.string(raw.VERSION).decode(errors="replace")
        self.es = self.version.startswith("OpenGL ES")
        self.software = any(word in self.renderer.lower() for word in SOFTWARE)
        # moderngl hands the newest context to anyone who calls get_context(), such as the host application.
        hosts = moderngl._store.default_context  # type: ignore[attr-defined]
        try:
            self.gl = moderngl.create_context(require=300 if self.es else 310, standalone=True, context=loader)
        except ValueError as error:
            raise DeviceError(f"{self.renderer} offers only OpenGL {self.version}, not 3.1. {REMEDY}") from error
        finally:
            moderngl._store.default_context = hosts  # type: ignore[attr-defined]
        self.gl.gc_mode = "context_gc"
        _ = self.gl.error  # moderngl asks for things that older drivers and ES do not have
        self.has_fences = self.es or self.gl.version_code >= 320 or "GL_ARB_sync" in self.gl.extensions
        self.has_clock = not self.es and (self.gl.version_code >= 330 or "GL_ARB_timer_query" in self.gl.extensions)
        self.limits = Limits.read(self.raw)

    def __enter__(self) -> Context:
        if os.getpid() != self._process:
            raise DeviceError("An OpenGL context does not survive fork. Make a new GPUPixelOps in a spawned process.")
        self._lock.acquire()
        try:
            if self.closed:
                raise DeviceError("This GPUPixelOps is closed. Make a new one.")
            # The host's garbage must wait: its finalisers delete by name, in whichever context is current.
            if not self._depth and self._arrive() and gc.isenabled():
                self._paused_collector = True
                gc.disable()
        except BaseException:
            self._lock.release()
            raise
        self._depth += 1
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        self._depth -= 1
        try:
            if not self._depth:
                try:
                    self.gl.gc()
                    error = self.gl.error
                finally:
                    self._leave()
                if failure is None:
                    self._raise_for(error, "running the model")
        finally:
            if not self._depth and self._paused_collector:
                self._paused_collector = False
                gc.enable()
            self._lock.release()

    def _arrive(self) -> bool:
        """Get ready for our calls. True if the thread has a host's context."""
        self._outer = current()
        switch(self._outer, self._binding)
        return self._outer is not None

    def _leave(self) -> None:
        switch(self._binding, self._outer)

    def own(self, item: Any) -> Any:
        """Note something for `close` to release. A private context takes everything with it anyway."""
        return item

    def claim_units(self, count: int) -> None:
        """Say that a program reads the first `count` texture units. In a private context they are all ours."""

    def check(self, doing: str) -> None:
        """OpenGL fails in silence until it is asked."""
        self._raise_for(self.gl.error, doing)

    def _raise_for(self, error: str, doing: str) -> None:
        if error != "GL_NO_ERROR":
            raise DeviceError(f"{self.renderer} reported {error} while {doing}. Use a smaller input, or CPUOps.")

    def close(self) -> None:
        """Destroy the context, and with it every object in it."""
        with self._lock:
            self.closed = True
            self._finalizer()


CURRENT = object()


def open_context(host: Any) -> Context:
    """A private context for None, or else a guest in the `CURRENT` one or in a host's moderngl context."""
    if host is None:
        return Context(es=os.environ.get("PIXELOPS_GL") == "es")
    from pixelops.gl.guest import Guest  # it builds on this module

    return Guest(None if host is CURRENT else host)
