"""The private context."""

import gc
import os
from concurrent.futures import ThreadPoolExecutor

import moderngl
import numpy as np
import pytest

from pixelops import DeviceError, GPUPixelOps
from pixelops.gl.context import Context
from pixelops.gl.current import current
from pixelops.gl.programs import Programs
from pixelops.gl.texture import FLOAT16, FLOAT32, INT32, MARGIN, Spec, Texture
from tests.gl.processes import run_apart

X = np.arange(-12, 12, dtype=np.float32).reshape(1, 2, 3, 4)


def check_draws(ops):
    before = ops.draws
    y = ops.conv(ops.relu(ops.tensor(X)), np.ones((1, 2, 1, 1), np.float32))
    np.testing.assert_array_equal(y.numpy(), X.clip(0).sum(1, keepdims=True))
    assert ops.draws > before


@pytest.fixture
def context():
    made = Context()
    yield made
    made.close()


def test_a_gl_error_raises_once(context):
    with pytest.raises(DeviceError, match="GL_INVALID_VALUE"), context:
        context.raw.viewport(0, 0, -1, -1)
    with context:
        context.check("doing nothing")


def test_a_gl_error_does_not_hide_an_exception(context):
    with pytest.raises(KeyError), context:
        context.raw.viewport(0, 0, -1, -1)
        raise KeyError


def test_a_failed_allocation_raises(context):
    with pytest.raises(DeviceError, match="allocating a texture"), context:
        Texture(context, Spec(context.limits.texture_side, 1, 1, FLOAT32))


@pytest.mark.parametrize("format_", [FLOAT32, FLOAT16, INT32])
def test_a_texture_keeps_its_values_inside_a_zero_margin(context, format_):
    with context:
        texture = Texture(context, Spec(3, 2, 1, format_))
        texture.write(np.arange(1, 25), 3)
        np.testing.assert_array_equal(texture.read(3, 2), np.arange(1, 25))
        whole = np.frombuffer(texture.array.read(), format_.dtype).reshape(MARGIN + 2, MARGIN + 3, 4)
    assert not whole[:MARGIN].any() and not whole[:, :MARGIN].any()


def test_programs_are_compiled_once_and_the_oldest_are_dropped(context):
    sources = [f"out vec4 O; void main() {{ O = vec4({number}); }}" for number in range(3)]
    programs = Programs(context, capacity=2)
    with context:
        assert programs.get(sources[0]) is programs.get(sources[0]) and programs.compiled == 1
        for source in (*sources[1:], sources[0]):
            programs.get(source)
    assert programs.compiled == 4


def test_a_shader_that_does_not_compile_raises(context):
    with pytest.raises(DeviceError, match="could not compile"), context:
        Programs(context).get("nonsense")


def test_dropped_textures_are_deleted(context):
    with context:
        name = Texture(context, Spec(2, 2, 1, FLOAT32)).array.glo
    with context:
        assert not context.raw.is_texture(name)


def test_no_context_is_left_current():
    before = current()
    with GPUPixelOps() as ops:
        assert current() == before
        check_draws(ops)
        assert current() == before
    assert current() == before


def test_the_previous_context_is_restored(context):
    with context:
        outer = current()
        with GPUPixelOps() as ops:
            check_draws(ops)
            with pytest.raises(KeyError), ops.engine.context:
                assert current() != outer
                raise KeyError
        assert current() == outer


def test_garbage_waits_while_another_context_is_displaced(context, gpu):
    with context, gpu.engine.context:
        assert not gc.isenabled()
    assert gc.isenabled()


def test_moderngl_does_not_hand_out_our_context(context):
    assert moderngl._store.default_context is not context.gl


def test_use_after_close_raises():
    ops = GPUPixelOps()
    y = ops.relu(ops.tensor(X))
    ops.close()
    ops.close()
    for use in (y.numpy, ops.finish, lambda: ops.tensor(X)):
        with pytest.raises(DeviceError, match="closed"):
            use()


def test_contexts_that_were_never_used_leave_the_driver_sound(gpu):
    for _ in range(10):
        Context().close()
        with GPUPixelOps() as ops:
            check_draws(ops)
        check_draws(gpu)


def test_threads_share_a_context(gpu):
    def work(number):
        return gpu.add(gpu.tensor(X + number), gpu.tensor(X)).numpy()

    before = gpu.draws
    with ThreadPoolExecutor(4) as threads:
        for number, result in enumerate(threads.map(work, range(40))):
            np.testing.assert_array_equal(result, 2 * X + number)
    assert gpu.draws >= before + 40


def fork():
    ops = GPUPixelOps()
    check_draws(ops)
    if not (child := os.fork()):
        try:
            check_draws(ops)
        except DeviceError as error:
            os._exit(0 if "fork" in str(error) else 2)
        os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    check_draws(ops)


def test_a_forked_child_gets_an_error_and_not_a_hang():
    run_apart(fork)


def on_version(start):
    ops = GPUPixelOps()
    assert ops.engine.context.version.startswith(start), ops.engine.context.version
    check_draws(ops)


def too_old():
    with pytest.raises(DeviceError, match="OpenGL"):
        GPUPixelOps()


def test_old_and_embedded_drivers(gpu):
    run_apart(on_version, "OpenGL ES 3", PIXELOPS_GL="es", MESA_GLES_VERSION_OVERRIDE="3.0")
    if "Mesa" in gpu.engine.context.version:  # only it can pose as another driver
        run_apart(on_version, "3.1", PIXELOPS_GL="", MESA_GL_VERSION_OVERRIDE="3.1", MESA_GLSL_VERSION_OVERRIDE="140")
        run_apart(too_old, MESA_GL_VERSION_OVERRIDE="2.1", MESA_GLES_VERSION_OVERRIDE="2.0")
