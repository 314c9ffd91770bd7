"""States that a host may leave OpenGL in, and a census of it. pyglet serves only as a binding here."""

import ctypes
from contextlib import contextmanager

import numpy as np
import pyglet

pyglet.options.debug_gl = pyglet.options.shadow_window = False

from pyglet.gl import gl_compat as gl  # noqa: E402

words = str.split
SWITCHES = words("""BLEND CULL_FACE SCISSOR_TEST DEPTH_TEST STENCIL_TEST RASTERIZER_DISCARD COLOR_LOGIC_OP
    FRAMEBUFFER_SRGB POLYGON_SMOOTH SAMPLE_ALPHA_TO_COVERAGE PRIMITIVE_RESTART TEXTURE_CUBE_MAP_SEAMLESS
    CLIP_DISTANCE0""")
STORES = words("""UNPACK_ROW_LENGTH UNPACK_SKIP_ROWS UNPACK_SKIP_PIXELS UNPACK_IMAGE_HEIGHT UNPACK_SKIP_IMAGES
    UNPACK_SWAP_BYTES PACK_ROW_LENGTH PACK_SKIP_ROWS PACK_SKIP_PIXELS PACK_SWAP_BYTES""")
OTHERS = words("""DITHER BLEND_SRC_RGB BLEND_DST_RGB BLEND_SRC_ALPHA BLEND_DST_ALPHA PRIMITIVE_RESTART_INDEX
    COLOR_WRITEMASK POLYGON_MODE VIEWPORT SCISSOR_BOX CURRENT_PROGRAM VERTEX_ARRAY_BINDING ARRAY_BUFFER_BINDING
    UNIFORM_BUFFER_BINDING ELEMENT_ARRAY_BUFFER_BINDING PIXEL_PACK_BUFFER_BINDING PIXEL_UNPACK_BUFFER_BINDING
    DRAW_FRAMEBUFFER_BINDING READ_FRAMEBUFFER_BINDING RENDERBUFFER_BINDING ACTIVE_TEXTURE PACK_ALIGNMENT
    UNPACK_ALIGNMENT CLAMP_READ_COLOR DRAW_BUFFER READ_BUFFER COLOR_CLEAR_VALUE""")
COMPATIBILITY = ["ALPHA_TEST", "POLYGON_STIPPLE", "CLAMP_FRAGMENT_COLOR"]
INDEXED = ["BLEND", "COLOR_WRITEMASK", "UNIFORM_BUFFER_BINDING", "UNIFORM_BUFFER_START", "UNIFORM_BUFFER_SIZE"]


def enum(name):
    return getattr(gl, f"GL_{name}")


def get(name, *index):
    values = (gl.GLint * 4)()
    (gl.glGetIntegeri_v if index else gl.glGetIntegerv)(enum(name), *index, values)
    return tuple(values)


def new(kind):
    name = gl.GLuint()
    getattr(gl, f"glGen{kind}s")(1, ctypes.byref(name))
    return name.value


def snapshot(compatibility):
    state = {name: get(name) for name in SWITCHES + STORES + OTHERS + COMPATIBILITY * compatibility}
    state |= {(name, index): get(name, index) for name in INDEXED for index in range(8)}
    for unit in range(get("MAX_TEXTURE_IMAGE_UNITS")[0]):
        gl.glActiveTexture(gl.GL_TEXTURE0 + unit)
        state[unit] = get("SAMPLER_BINDING"), [get(f"TEXTURE_BINDING_{name}") for name in ("2D", "2D_ARRAY", "BUFFER")]
    gl.glActiveTexture(state["ACTIVE_TEXTURE"][0])
    assert gl.glGetError() == 0
    return state


def census(names=2000):
    kinds = "Texture", "Buffer", "Framebuffer", "Program", "Shader", "VertexArray", "Query"
    return {kind: sum(bool(getattr(gl, f"glIs{kind}")(name)) for name in range(1, names)) for kind in kinds}


def window_pixels(width, height):
    pixels = np.empty((height, width, 4), np.uint8)
    if get("SAMPLES")[0]:  # Mesa would read just the first sample
        gl.glBindRenderbuffer(gl.GL_RENDERBUFFER, resolved := new("Renderbuffer"))
        gl.glRenderbufferStorage(gl.GL_RENDERBUFFER, gl.GL_RGBA8, width, height)
        gl.glBindFramebuffer(gl.GL_DRAW_FRAMEBUFFER, framebuffer := new("Framebuffer"))
        gl.glFramebufferRenderbuffer(gl.GL_DRAW_FRAMEBUFFER, gl.GL_COLOR_ATTACHMENT0, gl.GL_RENDERBUFFER, resolved)
        gl.glBlitFramebuffer(*(0, 0, width, height) * 2, gl.GL_COLOR_BUFFER_BIT, gl.GL_NEAREST)
        gl.glBindFramebuffer(gl.GL_FRAMEBUFFER, framebuffer)
    gl.glReadPixels(0, 0, width, height, gl.GL_RGBA, gl.GL_UNSIGNED_BYTE, pixels.ctypes.data)
    gl.glBindFramebuffer(gl.GL_FRAMEBUFFER, 0)
    return pixels[::-1, :, :3]


@contextmanager
def calls(*on, off):
    """Each call is a function's name without `gl`, then its arguments; strings among them name constants."""

    def make(steps):
        for name, *arguments in steps:
            getattr(gl, f"gl{name}")(*[enum(item) if isinstance(item, str) else item for item in arguments])

    make(on)
    yield
    make(off)


def switched(name, *settings):
    return lambda: calls(("Enable", name), *settings, off=[("Disable", name)])


def setting(function, *fixed, on, off):
    return lambda: calls((function, *fixed, *on), off=[(function, *fixed, *off)])


def awkward_states(compatibility):
    """Context managers by name."""
    buffer, sampler, array, framebuffer = new("Buffer"), new("Sampler"), new("Texture"), new("Framebuffer")
    gl.glSamplerParameteri(sampler, gl.GL_TEXTURE_MIN_FILTER, gl.GL_LINEAR_MIPMAP_LINEAR)  # leaves ours incomplete
    states = {
        "clean": lambda: calls(off=[]),
        "blending": switched("BLEND", ("BlendFuncSeparate", "ONE", "ONE", "ZERO", "DST_ALPHA")),
        "blending one buffer": lambda: calls(("Enablei", "BLEND", 1), off=[("Disable", "BLEND")]),
        "culling": switched("CULL_FACE", ("CullFace", "FRONT")),
        "scissor": switched("SCISSOR_TEST", ("Scissor", 7, 6, 20, 9)),
        "depth": switched("DEPTH_TEST", ("DepthFunc", "NEVER")),
        "stencil": switched("STENCIL_TEST", ("StencilFunc", "NEVER", 0, 255)),
        "discard": switched("RASTERIZER_DISCARD"),
        "logic": switched("COLOR_LOGIC_OP", ("LogicOp", "XOR")),
        "srgb": switched("FRAMEBUFFER_SRGB"),
        "clipping": switched("CLIP_DISTANCE0"),
        "colour mask": setting("ColorMask", on=[1, 0, 1, 0], off=[1] * 4),
        "one buffer's mask": setting("ColorMaski", 1, on=[0] * 4, off=[1] * 4),
        "wireframe": setting("PolygonMode", "FRONT_AND_BACK", on=["LINE"], off=["FILL"]),
        "clamped reads": setting("ClampColor", "CLAMP_READ_COLOR", on=[1], off=["FIXED_ONLY"]),
        "samplers": lambda: calls(
            *[("BindSampler", unit, sampler) for unit in range(16)], off=[("BindSampler", n, 0) for n in range(16)]
        ),
        "another unit": lambda: calls(
            ("ActiveTexture", "TEXTURE1"),
            ("BindTexture", "TEXTURE_2D_ARRAY", array),
            off=[("ActiveTexture", "TEXTURE0")],
        ),
        "read framebuffer": setting("BindFramebuffer", "READ_FRAMEBUFFER", on=[framebuffer], off=[0]),
        **{name: setting("BindBuffer", f"PIXEL_{name}_BUFFER", on=[buffer], off=[0]) for name in ("PACK", "UNPACK")},
        "pixel store": lambda: calls(
            *[("PixelStorei", name, 3) for name in STORES], off=[("PixelStorei", name, 0) for name in STORES]
        ),
        **{name: setting("PixelStorei", name, on=[8], off=[4]) for name in ("PACK_ALIGNMENT", "UNPACK_ALIGNMENT")},
    }
    if compatibility:
        states["alpha test"] = switched("ALPHA_TEST", ("AlphaFunc", "GREATER", 0.9))
        states["stipple"] = switched("POLYGON_STIPPLE", ("PolygonStipple", (gl.GLubyte * 128)(*[0x55] * 128)))
        states["clamped colours"] = setting("ClampColor", "CLAMP_FRAGMENT_COLOR", on=[1], off=["FIXED_ONLY"])
    return states
