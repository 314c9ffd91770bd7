"""No submission is long enough for a watchdog. The GPU here is made up, and its clock with it."""

import pytest

from pixelops import GPUPixelOps, InferenceSession
from pixelops.gpu.execution import pace
from pixelops.gpu.execution.plan import Step
from pixelops.gpu.kernels.conv_form import ConvProblem
from pixelops.gpu.planning.kernel_trials import time_kernels
from pixelops.ops.core.views import Windows
from tests.devices import poisoned_ops
from tests.floor.support import NETWORK, check, feeds


def area(step):
    return sum(one.viewport[2] * one.viewport[3] for one in step.passes)


class Clock:
    """Draws take the time that their work would at `rate`. A flush, a fence or a finish ends a submission."""

    def __init__(self, monkeypatch, rate):
        self.now, self.submissions, self.waits = 0.0, [0.0], 0
        self.ops = poisoned_ops()
        context, run = self.ops.engine.context, Step.run
        areas = {}  # of each whole step that was cut
        context.software = context.has_clock = False

        def run_step(step, *arguments):
            run(step, *arguments)
            share = area(step) / areas.get(id(step.timing), area(step)) * (area(step) > 4)  # a check draws no more
            seconds = step.multiplies * share / rate + 1e-6
            self.now += seconds
            self.submissions[-1] += seconds

        def part(step, first, end, real=Step.part):
            areas[id(step.timing)] = area(step)
            return real(step, first, end)

        def finish():
            self.waits += 1
            self.submissions.append(0.0)

        monkeypatch.setattr(Step, "run", run_step)
        monkeypatch.setattr(Step, "part", part)
        monkeypatch.setattr(pace, "time", self)
        monkeypatch.setattr(context.gl, "finish", finish)
        monkeypatch.setattr(context.raw, "flush", lambda: self.submissions.append(0.0))
        self.ops = GPUPixelOps(pool=self.ops.pool)

    def perf_counter(self):
        return self.now


@pytest.mark.parametrize("as_job", [False, True])
def test_a_long_plan_goes_in_pieces_of_the_measured_length(monkeypatch, as_job):
    clock = Clock(monkeypatch, rate=3e8)
    session = InferenceSession(NETWORK, ops=clock.ops)
    for longest in 0.25, 0.06, 0.06, 0.06:  # this GPU is slower than the first guess
        clock.submissions, clock.waits = [0.0], 0
        session.start(feeds(300, 400)).result() if as_job else check(session, 300, 400)
        assert sum(clock.submissions) > 0.4 and max(clock.submissions) < longest
    assert not clock.waits and len(clock.submissions) < 16


def test_a_plan_that_turns_out_brief_is_issued_whole(monkeypatch):
    clock = Clock(monkeypatch, rate=1e12)
    session = InferenceSession(NETWORK, ops=clock.ops)
    check(session, 300, 400)
    clock.waits = 0
    monkeypatch.setattr(Step, "part", None)
    for size in (300, 400), (310, 390):  # the second is new, but the GPU's speed is known by now
        check(session, *size)
    assert not clock.waits


def test_brief_plans_in_a_row_do_not_add_up(monkeypatch):
    clock = Clock(monkeypatch, rate=1e9)
    session = InferenceSession(NETWORK, ops=clock.ops)
    for _ in range(12):
        session.run_tensors(None, feeds(100, 100))
    assert sum(clock.submissions) > 0.12 and max(clock.submissions) <= pace.PIECE


def test_trials_of_kernels_go_in_pieces_too(monkeypatch):
    clock = Clock(monkeypatch, rate=1e9)
    monkeypatch.setattr("pixelops.gpu.execution.timing.WAKING_SECONDS", 0)
    problem, resources = (
        ConvProblem(1, 16, 16, 256, 400, Windows((3, 3), (1, 1), (1, 1)), 1, True),
        clock.ops.engine.resources,
    )
    with resources.context:
        (seconds,) = time_kernels(resources, clock.ops.pool, [(problem, resources.library.offers(problem)[0])])
    assert seconds == pytest.approx(16 * 16 * 9 * 256 * 400 / 1e9, rel=0.05)
    assert max(clock.submissions) < 0.06
