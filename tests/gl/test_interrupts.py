"""Ctrl-C at any moment leaves no lock held, crashes nothing, and is not lost."""

import itertools
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from pixelops import GPUPixelOps, InferenceSession
from pixelops.gl.compilations import Compilations
from pixelops.gl.context import Context
from pixelops.gl.current import current
from pixelops.gl.egl import EglContext
from pixelops.runtime.profiling import compiling_only
from tests.floor.support import NETWORK, check, feeds
from tests.gl.processes import run_apart


def interrupted(work, stride=1):
    """Do `work` again and again, with Ctrl-C ever later, at the start of a function or after a call to C.

    Those are the moments at which Python looks for signals. It yields each exception, as a console would keep it.
    """
    for moment in itertools.count(0, stride):
        moments = itertools.count()

        def profile(frame, event, _, moment=moment, moments=moments):
            if event in ("call", "c_return") and next(moments) == moment:
                signal.raise_signal(signal.SIGINT)

        try:
            sys.setprofile(profile)
            work()
        except KeyboardInterrupt as error:
            yield error
        finally:
            sys.setprofile(None)
        if next(moments) <= moment:
            return


def interrupted_visits(context):
    def visit():
        with context, context:
            pass

    return interrupted(visit)


def leave_at_every_call():
    context, count = Context(), 0

    def visit():
        with context:
            return context.raw.error()

    with ThreadPoolExecutor(1) as other:
        for _ in interrupted_visits(context):
            assert current() is None and context.depth() == 0
            assert other.submit(visit).result(60) == 0
            count += 1
    assert count > 20


def test_ctrl_c_on_the_way_in_or_out_frees_the_context_for_other_threads():
    run_apart(leave_at_every_call)


def compile_at_many_calls():
    sys.unraisablehook = lambda _: None  # Python drops an exception in a finaliser
    pool = GPUPixelOps().pool
    sessions = []

    def first_run():
        sessions[:] = [InferenceSession(MODEL, ops=GPUPixelOps(pool=pool))]
        sessions[0].run(None, feeds())

    first_run()
    count = 0
    for _ in interrupted(first_run, stride=1499):
        check(sessions[0])
        count += 1
    assert count > 10


MODEL = NETWORK.SerializeToString()


def test_ctrl_c_in_a_first_run_leaves_the_session_usable():
    run_apart(compile_at_many_calls)


def interrupting(monkeypatch, owner, name, when=lambda *_: True):
    real = getattr(owner, name)

    def call(*arguments):
        if when(*arguments):
            signal.raise_signal(signal.SIGINT)
        return real(*arguments)

    monkeypatch.setattr(owner, name, call)


def load_functions():
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupting(patch, EglContext, "load_opengl_function", lambda _, name: name == "glGetStringi")
        Context()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler and current() is None


@pytest.mark.skipif(sys.platform != "linux", reason="needs EGL")
def test_ctrl_c_while_moderngl_loads_its_functions_is_no_crash():
    run_apart(load_functions)


def hear_a_message():
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupting(patch, Compilations, "_hear")
        with compiling_only("fp32") as (ops, _), ops.engine.context:
            ops.engine.resources.programs.get("nonsense")


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no GL_KHR_debug")
def test_ctrl_c_in_the_drivers_callback_is_not_lost():
    run_apart(hear_a_message)
