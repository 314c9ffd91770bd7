"""Mesa posing as the oldest and smallest drivers. `PIXELOPS_FLOOR` names one, for a whole run of the tests."""

import os
import re
import subprocess
from ctypes import byref, c_int, c_uint, c_void_p
from typing import NamedTuple

from pixelops.gl.linking import FRAGMENT_SHADER
from pixelops.gl.programs import DESKTOP_HEADER, ES_HEADER, FINE_DERIVATIVES

# The least that OpenGL 3.1 and OpenGL ES 3.0 guarantee.
LOWEST_LIMITS = {"texture_side": 1024, "draw_buffers": 4, "samplers": 16, "block_bytes": 16384, "layers": 256}
LOWEST_LIMITS |= {"barriers": False, "buffer_texels": 0}
UNIFORM_VECTORS = 224
FILES_AT_ONCE = 500
COMPILE_STATUS = 0x8B81


class Floor(NamedTuple):
    version: str
    environment: dict
    limits: dict


GL31 = {"PIXELOPS_GL": "", "MESA_GL_VERSION_OVERRIDE": "3.1", "MESA_GLSL_VERSION_OVERRIDE": "140"}
ES30 = {"PIXELOPS_GL": "es", "MESA_GLES_VERSION_OVERRIDE": "3.0"}
FLOORS = {
    "": Floor("", {}, {}),
    "gl31": Floor("3.1 ", GL31, LOWEST_LIMITS | {"buffer_texels": 65536}),
    "es30": Floor("OpenGL ES 3.0 ", ES30, LOWEST_LIMITS | {"texture_side": 2048}),
}
FLOOR = FLOORS[os.environ.get("PIXELOPS_FLOOR", "")]

SHADERS = {}  # each that has compiled, without its header: its stage, and the headers that it must compile under


# Mesa gives zero for a fetch from outside a texture, which passes for padding. Other drivers give anything.
# It is written without branches, which would take llvmpipe minutes to compile.
INSIDE = "all(lessThan(uvec3(at), uvec3(textureSize(T, 0))))"
POISONED_FETCHES = {
    "sampler2DArray": f"""vec4 poisoned(sampler2DArray T, ivec3 at, int level) {{
        return mix(vec4(NAN), texelFetch(T, at, 0), bvec4({INSIDE}));
    }}""",
    "isampler2DArray": f"""ivec4 poisoned(isampler2DArray T, ivec3 at, int level) {{
        return texelFetch(T, at, 0) | int(!{INSIDE}) * 0x7fc12345;  // as bits, that is a NaN too
    }}""",
}


def poison_fetches(source):
    head, main, body = source.partition("void main() {")
    for sampler, name in re.findall(r"uniform (i?sampler2DArray) (T\d+);", head) if "#define NAN" in head else ():
        head += f"{POISONED_FETCHES[sampler]}\n" * (POISONED_FETCHES[sampler] not in head)
        body = body.replace(f"texelFetch({name},", f"poisoned({name},")
    return head + main + body


def enforce_limits(context):
    """The driver would allow more than lowered limits do, so this refuses in its place. It also notes each shader."""
    gl, limits = context.gl, context.limits
    texture_array, compile_ = gl.texture_array, context.linker.compile

    def checked_texture_array(size, components, dtype):
        assert max(size[:2]) <= limits.texture_side and size[2] <= limits.outputs, size
        assert dtype[0] != "f" or dtype == "f1" or 8 * int(dtype[1]) <= limits.float_bits
        return texture_array(size, components, dtype=dtype)

    def checked_compile(stage, source):
        assert len(re.findall(r"uniform i?sampler", source)) <= limits.samplers
        assert sum(map(int, re.findall(r"uniform i?vec4 \w+\[(\d+)", source))) <= UNIFORM_VECTORS
        assert all(16 * int(count) <= limits.block_bytes for count in re.findall(r"vec4 W\[(\d+)", source))
        headers = [ES_HEADER] * ("samplerBuffer" not in source) + [DESKTOP_HEADER] * (limits.float_bits == 32)
        body = source.removeprefix(ES_HEADER).removeprefix(DESKTOP_HEADER).removeprefix(FINE_DERIVATIVES)
        shader, compiled = compile_(stage, poison_fetches(source)), c_int()
        context.raw.function("glGetShaderiv", c_uint, c_uint, c_void_p)(shader, COMPILE_STATUS, byref(compiled))
        if compiled:
            SHADERS[body] = "frag" if stage == FRAGMENT_SHADER else "vert", headers
        return shader

    gl.texture_array, context.linker.compile = checked_texture_array, checked_compile


def complaints(shaders, folder):
    """What the reference compiler has against these. Mesa accepts things that other drivers do not."""
    paths = []
    for source, (stage, headers) in shaders.items():
        for header in headers:
            paths.append(folder / f"{len(paths)}.{stage}")
            paths[-1].write_text(header + source)
    runs = [
        subprocess.run(["glslangValidator", *paths[start : start + FILES_AT_ONCE]], capture_output=True, text=True)
        for start in range(0, len(paths), FILES_AT_ONCE)
    ]
    return [found for run in runs if run.returncode for found in re.findall(r".*\n(?:ERROR.*\n)+", run.stdout) or [run]]
