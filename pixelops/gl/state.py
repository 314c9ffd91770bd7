"""Saves a host application's OpenGL state, makes it harmless to our draws, and puts it back."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator
from ctypes import c_int, c_ssize_t, c_uint, c_void_p
from functools import partial
from typing import Any, NamedTuple

from pixelops.gl import raw

WEIGHTS_BINDING = 0  # the one uniform-block slot that we use. pyglet keeps its projection there, so it is put back.

BLEND, COLOR_WRITEMASK, POLYGON_MODE, BOTH_FACES, BACK, FILL = 0x0BE2, 0x0C23, 0x0B40, 0x0408, 0x0405, 0x1B02
CLAMP_FRAGMENT_COLOR, CLAMP_READ_COLOR, FIXED_ONLY = 0x891B, 0x891C, 0x891D
UNIFORM_BUFFER, UNIFORM_BUFFER_BINDING, UNIFORM_BUFFER_START, UNIFORM_BUFFER_SIZE = 0x8A11, 0x8A28, 0x8A29, 0x8A2A
CURRENT_PROGRAM, VERTEX_ARRAY_BINDING, ACTIVE_TEXTURE, VIEWPORT = 0x8B8D, 0x85B5, 0x84E0, 0x0BA2
TEXTURE_BINDING_2D, TEXTURE_BINDING_2D_ARRAY, SAMPLER_BINDING = 0x8069, 0x8C1D, 0x8919
TEXTURE_BINDING_BUFFER = 0x8C2C
DRAW_FRAMEBUFFER_BINDING, READ_FRAMEBUFFER_BINDING, ARRAY_BUFFER_BINDING = 0x8CA6, 0x8CAA, 0x8894
PIXEL_PACK_BUFFER_BINDING, PIXEL_UNPACK_BUFFER_BINDING = 0x88ED, 0x88EF

# Culling; the scissor, depth and stencil tests; rasteriser discard; dither; alpha to coverage; sample coverage.
SWITCHES = (0x0B44, 0x0C11, 0x0B71, 0x0B90, 0x8C89, raw.DITHER, 0x809E, 0x80A0)
# Logic op, sRGB encoding, polygon smoothing, alpha to one, primitive restart, and the eight clip distances.
DESKTOP_SWITCHES = (0x0BF2, 0x8DB9, 0x0B41, 0x809F, 0x8F9D, *range(0x3000, 0x3008))
COMPATIBILITY_SWITCHES = (0x0BC0, 0x0B42)  # alpha test and polygon stipple
ALIGNMENTS = (0x0CF5, 0x0D05)
# Row length, skipped rows and skipped pixels in each direction; the height of uploaded images, and skipped ones.
PIXEL_OFFSETS = (0x0CF2, 0x0CF3, 0x0CF4, 0x0D02, 0x0D03, 0x0D04, 0x806E, 0x806D)
SWAP_BYTES = (0x0CF0, 0x0D00)
NO_ANSWER = -(2**31)


class Setting(NamedTuple):
    queries: list[tuple[int, ...]]  # each a name, or a name and an index
    write: Callable[..., object]
    neutral: list[int] | None = None  # None where our own work overwrites it
    size: int = 1  # values from each query


def _settings(gl: raw.Raw, *, es: bool, compatibility: bool, draw_buffers: int) -> Iterator[Setting]:
    """All but the texture units, in an order in which they can be put back."""
    enable, store = gl.function("glEnable", c_uint), gl.function("glPixelStorei", c_uint, c_int)
    clamp = gl.function("glClampColor", c_uint, c_uint)

    def switch(name: int, on: int) -> None:
        (enable if on else gl.disable)(name)

    for name in SWITCHES + ((BLEND,) if es else DESKTOP_SWITCHES) + COMPATIBILITY_SWITCHES * compatibility:
        yield Setting([(name,)], partial(switch, name), [0])
    for name in ALIGNMENTS + PIXEL_OFFSETS + SWAP_BYTES * (not es):
        yield Setting([(name,)], partial(store, name), [int(name in ALIGNMENTS)])
    if es:
        yield Setting([(COLOR_WRITEMASK,)], gl.function("glColorMask", *[c_uint] * 4), [1] * 4, 4)
    else:
        yield from _desktop_settings(gl, compatibility, draw_buffers)
        for name in (CLAMP_READ_COLOR, CLAMP_FRAGMENT_COLOR)[: 1 + compatibility]:
            yield Setting([(name,)], partial(clamp, name), [FIXED_ONLY])
    yield Setting([(PIXEL_PACK_BUFFER_BINDING,)], partial(gl.bind_buffer, raw.PIXEL_PACK_BUFFER), [0])
    yield Setting([(PIXEL_UNPACK_BUFFER_BINDING,)], partial(gl.bind_buffer, raw.PIXEL_UNPACK_BUFFER), [0])
    yield _weights_slot(gl)
    yield Setting([(UNIFORM_BUFFER_BINDING,)], partial(gl.bind_buffer, UNIFORM_BUFFER))
    yield Setting([(ARRAY_BUFFER_BINDING,)], partial(gl.bind_buffer, raw.ARRAY_BUFFER))
    yield Setting([(CURRENT_PROGRAM,)], gl.use_program)
    yield Setting([(VERTEX_ARRAY_BINDING,)], gl.bind_vertex_array)
    yield Setting([(DRAW_FRAMEBUFFER_BINDING,)], partial(gl.bind_framebuffer, raw.DRAW_FRAMEBUFFER))
    yield Setting([(READ_FRAMEBUFFER_BINDING,)], partial(gl.bind_framebuffer, raw.READ_FRAMEBUFFER))
    yield Setting([(VIEWPORT,)], gl.viewport, size=4)
    yield Setting([(ACTIVE_TEXTURE,)], gl.active_texture)


def _desktop_settings(gl: raw.Raw, compatibility: bool, draw_buffers: int) -> Iterator[Setting]:
    switches = [gl.function(name, c_uint, c_uint) for name in ("glDisablei", "glEnablei")]
    mask, mode = gl.function("glColorMaski", *[c_uint] * 5), gl.function("glPolygonMode", c_uint, c_uint)

    def blend(buffer: int, on: int) -> None:
        switches[on](BLEND, buffer)

    def polygons(front: int, back: int) -> None:
        mode(BOTH_FACES, front)  # only compatibility profiles tell them apart
        if compatibility:
            mode(BACK, back)

    for buffer in range(draw_buffers):
        yield Setting([(BLEND, buffer)], partial(blend, buffer), [0])
        yield Setting([(COLOR_WRITEMASK, buffer)], partial(mask, buffer), [1] * 4, 4)
    yield Setting([(POLYGON_MODE,)], polygons, [FILL, FILL], 2)


def _weights_slot(gl: raw.Raw) -> Setting:
    whole = gl.function("glBindBufferBase", *[c_uint] * 3)
    part = gl.function("glBindBufferRange", *[c_uint] * 3, c_ssize_t, c_ssize_t)

    def bind(buffer: int, start: int, size: int) -> None:
        if buffer and size > 0:
            part(UNIFORM_BUFFER, WEIGHTS_BINDING, buffer, start, size)
        else:
            whole(UNIFORM_BUFFER, WEIGHTS_BINDING, buffer)

    names = UNIFORM_BUFFER_BINDING, UNIFORM_BUFFER_START, UNIFORM_BUFFER_SIZE
    return Setting([(name, WEIGHTS_BINDING) for name in names], bind)


class StateGuard:
    """`save` and `restore` run around every call, so the queries are made ready once, and fill one array."""

    def __init__(self, gl: raw.Raw, *, es: bool, compatibility: bool, samplers: bool, draw_buffers: int) -> None:
        self._gl = gl
        self._targets = {raw.TEXTURE_2D_ARRAY: TEXTURE_BINDING_2D_ARRAY}
        if not es:
            self._targets[raw.TEXTURE_BUFFER] = TEXTURE_BINDING_BUFFER
        self._bind_sampler = gl.function("glBindSampler", c_uint, c_uint) if samplers else None
        settings = list(_settings(gl, es=es, compatibility=compatibility, draw_buffers=draw_buffers))
        getters = {1: gl.get_integers, 2: gl.function("glGetIntegeri_v", c_uint, c_uint, c_void_p)}

        def is_answered(query: tuple[int, ...]) -> bool:
            answer = (c_int * 4)(NO_ANSWER)
            getters[len(query)](*query, answer)
            return not gl.error() and answer[0] != NO_ANSWER

        # Some AMD drivers refuse to tell the polygon mode. What cannot be saved is made harmless, and left so.
        refused = [setting for setting in settings if not all(map(is_answered, setting.queries))]
        settings = [setting for setting in settings if setting not in refused]
        self._unsaved = [partial(write, *neutral) for _, write, neutral, _ in refused if neutral]
        self._values = (c_int * sum(len(setting.queries) * setting.size for setting in settings))()
        self._queries: list[Callable[[], object]] = []
        self._settings: list[tuple[slice, Callable[..., object], list[int] | None]] = []
        self._places: dict[tuple[int, ...], slice] = {}
        end = 0
        for queries, write, neutral, size in settings:
            start = end
            for query in queries:
                address = ctypes.addressof(self._values) + end * ctypes.sizeof(c_int)
                self._queries.append(partial(getters[len(query)], *query, address))
                end += size
            self._places[queries[0]] = slice(start, end)
            self._settings.append((slice(start, end), write, neutral))
        self._units_in_use = 1
        self.forget()

    def forget(self) -> None:
        """Call before `save`. However early Ctrl-C then stops that, `restore` puts back just what it has changed."""
        self._units: list[tuple[list[int], int]] = []  # the textures and the sampler that each had
        self._undo: list[tuple[Callable[..., object], Any]] = []
        self._plain_texture: int | None = None

    def saved(self, name: int) -> list[int]:
        """The host's value of a setting."""
        return self._values[self._places[name,]]

    def save(self) -> None:
        for query in self._queries:
            query()
        values = self._values[:]
        for neutralise in self._unsaved:
            neutralise()
        for place, write, neutral in self._settings:
            if values[place] != neutral:
                self._undo.append((write, values[place]))
                if neutral:
                    write(*neutral)
        self.claim_units(self._units_in_use)
        self._gl.active_texture(raw.TEXTURE0)
        self._plain_texture = self._gl.integer(TEXTURE_BINDING_2D)  # we bind those to unit 0 only

    def claim_units(self, count: int) -> None:
        """Guard the first `count` texture units, now and from now on. Most models need only a few."""
        gl = self._gl
        self._units_in_use = max(self._units_in_use, count)
        for unit in range(len(self._units), count):
            gl.active_texture(raw.TEXTURE0 + unit)
            sampler = gl.integer(SAMPLER_BINDING) if self._bind_sampler else 0
            self._units.append(([*map(gl.integer, self._targets.values())], sampler))
            if sampler and self._bind_sampler:
                self._bind_sampler(unit, 0)

    def restore(self) -> None:
        gl = self._gl
        if self._plain_texture is not None:
            gl.use_texture(self._plain_texture)
        for unit, (textures, sampler) in enumerate(self._units):
            gl.active_texture(raw.TEXTURE0 + unit)
            for target, texture in zip(self._targets, textures, strict=True):
                gl.bind_texture(target, texture)
            if sampler and self._bind_sampler:
                self._bind_sampler(unit, sampler)
        for write, values in self._undo:
            write(*values)
