"""Lost contexts, closed ones, forks, threads and Ctrl-C."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest

from pixelops import DeviceError, DeviceMemoryError, GPUPixelOps, InferenceSession, InputError
from pixelops.gl import raw
from pixelops.gl.context import CONTEXT_LOST, OUT_OF_MEMORY, Context
from pixelops.gl.current import current
from pixelops.runtime import device
from tests.floor.support import NETWORK, X, check, feeds
from tests.gl.processes import run_apart

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and interval timers")


def failing_once(context, code):
    codes, real = [code], context.raw.error
    context.raw.error = lambda: codes.pop() if codes else real()


def forget_textures(ops):
    ops.pool.witness._texture.write(np.zeros(4), 1)
    for texture in ops.pool._lent:
        texture.write(np.zeros(4 * texture.spec.width * texture.spec.height), texture.spec.width)


LOSSES = {
    "an error": lambda ops: failing_once(ops.engine.context, CONTEXT_LOST),
    "a reset status": lambda ops: setattr(ops.engine.context, "was_reset", lambda: 0x8253),
    "calls that do nothing": lambda ops: setattr(ops.engine.context.raw, "read_pixels", lambda *_: None),
    "zeroed memory": forget_textures,
}


@pytest.mark.parametrize("sign", LOSSES)
def test_a_lost_context_is_an_error_for_good(monkeypatch, sign):
    monkeypatch.setattr(device, "_shared", {})
    ops = device.shared_gpu("fp32")
    x = ops.tensor(X)
    assert not ops.mul(x, 0.0).numpy().any()
    with pytest.raises(DeviceError, match="is lost"), ops.engine.context:
        LOSSES[sign](ops)
        x.numpy()
    with pytest.raises(DeviceError, match="is lost"):
        ops.neg(X)
    check(InferenceSession(NETWORK, ops=device.shared_gpu("fp32")))
    ops.close()


def test_a_draw_that_runs_out_of_memory_leaves_no_result():
    with GPUPixelOps() as ops:
        y, draw = ops.neg(X), ops.engine.draw
        ops.engine.draw = lambda *_: failing_once(ops.engine.context, OUT_OF_MEMORY)
        with pytest.raises(DeviceMemoryError):
            ops.finish()
        ops.engine.draw = draw
        np.testing.assert_array_equal(y.numpy(), -X)


def test_a_function_that_the_driver_lacks_is_an_error_and_no_crash():
    with pytest.raises(DeviceError, match="lacks glFlush"):
        raw.Raw(lambda name: 0).flush()


def test_opengl_1_is_refused_before_moderngl_meets_it(monkeypatch):
    monkeypatch.setattr(raw.Raw, "function", lambda *_, **__: lambda *_: b"1.1.0")
    with pytest.raises(DeviceError, match=r"only OpenGL 1\.1"):
        Context()


@pytest.mark.parametrize("shares", [False, True])
def test_every_use_after_close_is_an_error(gpu, shares):
    ops = GPUPixelOps(pool=gpu.pool if shares else None)
    session, y = InferenceSession(NETWORK, ops=ops), ops.neg(X)
    check(session)
    job = session.start(feeds())
    ops.close()
    for use in y.numpy, ops.finish, job.step, lambda: ops.neg(X), lambda: ops.tensor(X), lambda: check(session):
        with pytest.raises(DeviceError, match="closed"):
            use()
    np.testing.assert_array_equal(gpu.neg(X).numpy(), -X)


def test_a_session_refuses_a_tensor_from_another_context(gpu):
    with GPUPixelOps() as other, pytest.raises(InputError, match="another GPUPixelOps"):
        InferenceSession(NETWORK, ops=gpu).run(None, {"x": other.tensor(feeds()["x"])})


def fork_while_a_thread_draws():
    ops, holding, forked = GPUPixelOps(), threading.Event(), threading.Event()
    session = InferenceSession(NETWORK, ops=ops)
    check(session)

    def hold():
        with ops.engine.context:
            holding.set()
            forked.wait()

    threading.Thread(target=hold).start()
    holding.wait()
    if not (child := os.fork()):
        signal.alarm(60)
        try:
            for use in lambda: check(session), lambda: ops.neg(X), GPUPixelOps:
                with pytest.raises(DeviceError, match="fork"):
                    use()
            ops.close()
            check(InferenceSession(NETWORK))  # on the CPU
            os._exit(0)
        finally:
            os._exit(1)
    forked.set()
    assert os.waitpid(child, 0)[1] == 0
    check(session)


@posix
def test_a_forked_child_never_hangs():
    run_apart(fork_while_a_thread_draws, PIXELOPS_DEVICE="")


def test_threads_share_a_session_and_pending_tensors(gpu):
    session, latest = InferenceSession(NETWORK, ops=gpu), [gpu.reshape(X, [4, 6])]

    def work(number):
        for _ in range(10):
            latest[0] = y = gpu.reshape(gpu.abs(gpu.reshape(latest[0], [6, 4])), [4, 6])
            gpu.finish() if number % 2 else np.testing.assert_array_equal(y.numpy(), X.reshape(4, 6))
        check(session, 9, 9 + number % 3, seed=number)

    interval, before = sys.getswitchinterval(), gpu.draws
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(work, range(16)))
    finally:
        sys.setswitchinterval(interval)
    assert gpu.draws > before + 32


def interrupt(session, given, after):
    """Run until Ctrl-C."""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, after, 1)  # again, if it strikes in a finaliser, where Python drops it
        while True:
            session.run(None, given)
    except KeyboardInterrupt:
        signal.setitimer(signal.ITIMER_REAL, 0)


def interrupt_anywhere(count):
    sys.unraisablehook = lambda _: None
    session, rng = InferenceSession(NETWORK, ops=GPUPixelOps()), np.random.default_rng(0)
    check(session)
    for after in rng.uniform(1e-5, 2e-3, count):
        interrupt(session, feeds(), after)
        check(session)


@posix
def test_ctrl_c_at_any_moment_leaves_the_session_usable():
    run_apart(interrupt_anywhere, 200)


def test_ctrl_c_in_a_draw_gives_back_the_context(gpu, monkeypatch):
    session, before = InferenceSession(NETWORK, ops=gpu), current()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(gpu.engine, "draw", Mock(side_effect=KeyboardInterrupt))
        check(session)
    assert current() == before
    with ThreadPoolExecutor(1) as thread:
        thread.submit(check, session).result(60)
