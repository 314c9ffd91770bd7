"""Working inside a host application's context, which is left exactly as it was found."""

from __future__ import annotations

import ctypes
import logging
import secrets
from collections.abc import Callable
from contextlib import suppress
from ctypes import byref, c_int, c_uint, c_void_p
from typing import Any
from weakref import WeakValueDictionary

import moderngl

from pixelops.gl import raw
from pixelops.gl.compilations import Compilations
from pixelops.gl.context import Context
from pixelops.gl.current import Binding, current, switch
from pixelops.gl.interrupts import held_signals
from pixelops.gl.state import READ_FRAMEBUFFER_BINDING, VERTEX_ARRAY_BINDING, StateGuard
from pixelops.support.errors import DeviceError, InputError

CONTEXT_PROFILE_MASK, COMPATIBILITY_PROFILE, VERTEX_ATTRIB_ARRAY_POINTER = 0x9126, 2, 0x8645

# moderngl calls these as it starts, which would change the host's state. We never need them of it.
MUTED = {
    name: raw.PROTOTYPE(None, *[c_uint] * arguments)(lambda *_: None)
    for name, arguments in {"glBlendFunc": 2, "glEnable": 1, "glPrimitiveRestartIndex": 1}.items()
}

_abandoned: list[Guest] = []  # dropped without `close`. The next `attach` frees what they hold.


class Loader:
    """Gives moderngl the functions of a context that is not ours to release."""

    def __init__(self, address: Callable[[str], int]) -> None:
        self._address = address

    def load_opengl_function(self, name: str) -> int:
        return ctypes.cast(MUTED[name], c_void_p).value or 0 if name in MUTED else self._address(name)


class Mark:
    """Tells our context from a later one with the same handle, where all our names mean other objects.

    It is a vertex array, which contexts never share, that holds a random number.
    """

    def __init__(self, gl: raw.Raw, buffer: moderngl.Buffer) -> None:
        self._gl, self._buffer, self._name = gl, buffer, c_uint()
        self._number = 4 * (1 + secrets.randbits(28))
        self._exists = gl.function("glIsVertexArray", c_uint, result=ctypes.c_ubyte)
        self._pointer = gl.function("glGetVertexAttribPointerv", c_uint, c_uint, c_void_p)
        gl.function("glGenVertexArrays", c_int, c_void_p)(1, byref(self._name))
        gl.bind_vertex_array(self._name)
        gl.bind_buffer(raw.ARRAY_BUFFER, buffer.glo)
        point = gl.function("glVertexAttribPointer", c_uint, c_int, c_uint, ctypes.c_ubyte, c_int, c_void_p)
        point(0, 1, raw.FLOAT, 0, 0, self._number)

    def found(self) -> bool:
        if not self._exists(self._name):
            return False
        bound, number = self._gl.integer(VERTEX_ARRAY_BINDING), c_void_p()
        try:
            self._gl.bind_vertex_array(self._name)
            self._pointer(0, VERTEX_ATTRIB_ARRAY_POINTER, byref(number))
        finally:
            self._gl.bind_vertex_array(bound)
        return number.value == self._number

    def release(self) -> None:
        self._gl.function("glDeleteVertexArrays", c_int, c_void_p)(1, byref(self._name))


class Guest(Context):
    """The context that is current now. `host` is the application's moderngl context for it, if it has one."""

    def __init__(self, host: moderngl.Context | None = None) -> None:
        self.closed = True  # until there is something to close
        binding = current()
        if host is not None:
            _check_host(host, binding)
        if binding is None:
            raise DeviceError(
                "No OpenGL context is current on this thread. Open the window first (in pygame, with the OPENGL "
                "flag), or use GPUPixelOps() for a private context."
            )
        while _abandoned:
            _abandoned.pop().close()
        self._begin()
        self._is_current, self._handle = binding.api.getters[-1], binding.handles[-1]
        self._objects: WeakValueDictionary[int, Any] = WeakValueDictionary()
        self.raw = raw.Raw(binding.api.address)
        self._drop_errors()
        reading = self.raw.integer(READ_FRAMEBUFFER_BINDING)  # moderngl binds the draw framebuffer for reading too
        try:
            self._describe(Loader(binding.api.address))
        finally:
            self.raw.bind_framebuffer(raw.READ_FRAMEBUFFER, reading)
        self.gl.default_texture_unit = 0
        for maker in ("buffer", "texture", "texture_array"):
            setattr(self.gl, maker, self._owning(getattr(self.gl, maker)))
        self.state = StateGuard(
            self.raw,
            es=self.es,
            compatibility=self._is_compatibility(),
            samplers=self.es or self.gl.version_code >= 330 or "GL_ARB_sampler_objects" in self.gl.extensions,
            draw_buffers=self.limits.draw_buffers,
        )
        with held_signals():
            self.state.save()
            self._mark = Mark(self.raw, self.gl.buffer(reserve=4))
            self._leave()
        self.closed = False

    def __del__(self, abandon: Callable[[Guest], None] = _abandoned.append) -> None:
        if not self.closed:
            abandon(self)

    def own(self, item: Any) -> Any:
        self._objects[id(item)] = item
        return item

    def new_compilations(self) -> Compilations:
        """Without the driver's messages: our listener would displace the host's."""
        return Compilations(self.raw, listen=False, es=self.es)

    def claim_units(self, count: int) -> None:
        self.state.claim_units(count)

    def close(self) -> None:
        """Delete our objects. If the host's context is gone, they have gone with it."""
        with suppress(DeviceError), self:
            items = [self._mark, *self._objects.values()]  # moderngl would queue any that died now a second time
            for item in items:
                item.release()
        self.closed = True

    def _owning(self, make: Callable[..., Any]) -> Callable[..., Any]:
        objects = self._objects

        def make_and_own(*arguments: Any, **keywords: Any) -> Any:
            item = make(*arguments, **keywords)
            objects[id(item)] = item
            return item

        return make_and_own

    def _is_compatibility(self) -> bool:
        if self.es or self.gl.version_code < 320:
            return "GL_ARB_compatibility" in self.gl.extensions
        return bool(self.raw.integer(CONTEXT_PROFILE_MASK) & COMPATIBILITY_PROFILE)

    def _arrive(self) -> bool:
        if self._is_current() != self._handle or not self._mark.found():
            raise DeviceError(
                "The OpenGL context that this GPUPixelOps was attached to is not current on this thread. Call from "
                "the thread that draws, with that window current. If the window was closed, attach a new GPUPixelOps."
            )
        self._drop_errors()
        self.state.forget()
        self._arrived = True
        self.state.save()
        return True

    def _leave(self) -> None:
        self.state.restore()
        self.raw.error()  # as from a program that the host had deleted while it was in use

    def _drop_errors(self) -> None:
        """The host's errors must not pass for ours, and OpenGL has no way to put them back."""
        for code in self._errors():
            logging.getLogger("pixelops").info("The application had left OpenGL error 0x%04X unread.", code)


def _check_host(host: moderngl.Context, binding: Binding | None) -> None:
    if not isinstance(host, moderngl.Context):
        raise InputError(
            f"GPUPixelOps takes a moderngl context, not {type(host).__name__}. Give precision by keyword, and use "
            "GPUPixelOps.attach() for any other kind of context."
        )
    if isinstance(host.mglo, moderngl.InvalidObject):
        raise DeviceError("This moderngl context has been released. Make a new one.")
    if host.screen is None:  # only a standalone context can say which one it is, by becoming current
        switch(binding, None)
        with host:
            own = current()
        switch(current(), binding)
        if own and own != binding:
            raise DeviceError("This moderngl context is not current. Use it inside `with context:`.")
