"""Runs spread over frames."""

import numpy as np
import pytest
from PIL import Image

from pixelops import FallbackError, Filter, InferenceSession, InputError
from pixelops.gl.objects import Fence, Stopwatch
from pixelops.gl.texture import Texture
from pixelops.gpu.execution.pace import Pace
from pixelops.gpu.execution.plan import Step
from pixelops.runtime.profiling import steps_of
from tests.devices import poisoned_ops
from tests.hosts.support import assert_same, expected, picture, write_model
from tests.model.support import assert_close, oracle, parse, random

CHAIN = parse("""chain (float[1,8,H,W] x, float[8,8,3,3] w) => (float[1,8,H,W] y) {
    a = Conv<pads=[1,1,1,1]>(x, w)
    b = Tanh(a)
    c = Conv<pads=[1,1,1,1]>(b, w)
    y = Add(c, x)
}""")
HOST_STEP = parse("""host_step (float[4,5,5] x) => (float[4,5,5] y) {
    a = MatMul(x, x)
    b = Det(a)
    c = ReduceSum<keepdims=0>(b)
    d = MatMul(a, x)
    y = Mul(d, c)
}""")


def feeds(seed=0, size=(22, 37)):
    return {"x": random(1, 8, *size, seed=seed), "w": random(8, 8, 3, 3, seed=seed)}


def check(job, model, given):
    assert_close([y.numpy() for y in job.result()], oracle(model).run(None, given), 1e-4)


def steps(job, budget_ms):
    return next(count for count in range(1, 10_000) if job.step(budget_ms))


@pytest.mark.parametrize("size", [(22, 37), (41, 6)])
def test_a_job_in_the_smallest_parts_gives_what_a_run_does(ops, size):
    job = InferenceSession(CHAIN, ops=ops).start(feeds(size=size))
    assert steps(job, 0) > 3 and job.done and job.step()
    check(job, CHAIN, feeds(size=size))


def test_start_captures_the_inputs_and_draws_nothing(gpu):
    given, session = feeds(), InferenceSession(CHAIN, ops=gpu)
    given["w"], before = gpu.tensor(given["w"]), gpu.draws
    job = session.start(given)
    assert gpu.draws == before
    given["x"][:] = 0
    given.clear()
    check(job, CHAIN, feeds())


def test_jobs_and_other_work_do_not_share_textures(gpu):
    session = InferenceSession(CHAIN, ops=gpu)
    pending = gpu.neg(gpu.tensor(-feeds()["x"]))
    jobs = [session.start(feeds() | {"x": pending}), session.start(feeds(1), read_back=False)]
    np.testing.assert_array_equal(pending.numpy(), feeds()["x"])
    del pending
    while not all([job.step(0) for job in jobs]):
        session.run(None, feeds(2))
        gpu.finish()
        gpu.reset_allocator()
    for seed, job in enumerate(jobs):
        check(job, CHAIN, feeds(seed))


def test_steps_keep_to_the_budget_and_split_only_long_draws(gpu, monkeypatch):
    """With a clock on which each strip takes a second."""
    spent, part = [], Step.part
    monkeypatch.setattr(Step, "part", lambda step, first, end: spent.append(end - first) or part(step, first, end))
    monkeypatch.setattr(Pace, "estimate", lambda _, step: step.strips)
    monkeypatch.setattr("pixelops.gpu.execution.pace.PIECE", 1e9)
    session = InferenceSession(CHAIN, ops=gpu)
    session.start(feeds()).result()
    whole = spent.copy()
    for budget in (3, max(whole)):
        job, frames = session.start(feeds()), []
        while not job.done:
            spent.clear()
            job.step(1000 * budget)
            frames.append(spent.copy())
        assert max(map(sum, frames)) <= budget and sum(map(sum, frames)) == sum(whole)
        assert ([strips for frame in frames for strips in frame] == whole) == (budget == max(whole))
        check(job, CHAIN, feeds())


def test_on_hardware_a_prepared_job_never_waits_and_follows_the_gpus_speed(monkeypatch):
    ops = poisoned_ops()
    session, given = InferenceSession(HOST_STEP, ops=ops), {"x": random(4, 5, 5)}
    monkeypatch.setattr("pixelops.gpu.execution.timing.WAKING_SECONDS", 0)
    monkeypatch.setattr("pixelops.gpu.execution.pace.SHORTEST_SAMPLE", 1e-12)
    monkeypatch.setattr(Stopwatch, "seconds", lambda _, real=Stopwatch.seconds: None if real(_) is None else 100.0)
    ops.software = ops.engine.context.software = False
    session.prepare()
    finish = ops.engine.context.gl.finish
    monkeypatch.setattr(ops.engine.context.gl, "finish", None)
    monkeypatch.delattr(Texture, "read")
    job = session.start(given)
    while not job.step():
        with ops.engine.context:
            finish()
    check(job, HOST_STEP, given)
    assert ops.engine.pace.drift > 1 or not ops.engine.context.has_clock
    ops.engine.context.close()


def test_a_host_step_waits_for_its_values_over_frames(gpu, monkeypatch):
    given = {"x": random(4, 5, 5)}
    job = InferenceSession(HOST_STEP, ops=gpu).start(given)
    with steps_of(gpu) as drawn, monkeypatch.context() as patch:
        patch.setattr(Fence, "passed", lambda *_, **__: False)
        assert not any(job.step(1e6) for _ in range(3))
        assert sum("MatMul" in step.label for step in drawn) == 1
    check(job, HOST_STEP, given)


def test_a_loop_that_cannot_be_traced_holds_only_so_many_textures(gpu, monkeypatch):
    model = parse("""loop (float[4,4] x, int64 count) => (float[4,4] y) {
        y = Loop<body = body (int64 i, bool go, float[4,4] a) => (bool more, float[4,4] b) {
            more = Identity(go)
            c = MatMul(a, x)
            b = Tanh(c)
        }>(count, "", x)
    }""")
    monkeypatch.setattr("pixelops.gpu.ops.LONGEST_BACKLOG", 1)
    monkeypatch.setattr("pixelops.gpu.execution.backlog.MOST_PLANS", 3)
    given = {"x": random(4, 4), "count": np.array(20)}
    job = InferenceSession(model, ops=gpu).start(given)
    while not job.step(0):
        assert len({id(entry.leases) for entry in job._backlog.entries}) <= 3
    check(job, model, given)


def test_a_cancelled_job_stops_and_gives_back_its_textures(gpu):
    session = InferenceSession(CHAIN, ops=gpu)
    session.run(None, feeds())

    def textures_after_cancelling():
        job = session.start(feeds())
        assert not job.step(0) and not job.step(0)
        job.cancel()
        for use in (job.step, job.result):
            with pytest.raises(InputError, match="cancelled"):
                use()
        with gpu.engine.context:
            gpu.pool.acquire([])
        return job, {texture for textures in gpu.pool._idle.values() for texture in textures}

    (_, first), (_, second) = textures_after_cancelling(), textures_after_cancelling()
    assert first == second


def test_a_failed_job_keeps_failing(gpu):
    job = InferenceSession(HOST_STEP, ops=gpu, strict=True).start({"x": random(4, 5, 5)})
    for _ in range(2):
        with pytest.raises(FallbackError):
            job.result()
    assert gpu.engine.backlog is None


@pytest.mark.parametrize("budget", [-1, float("nan"), "4", None])
def test_a_bad_budget_loses_nothing(cpu, budget):
    job = InferenceSession(CHAIN, ops=cpu).start(feeds())
    with pytest.raises(InputError, match="budget_ms"):
        job.step(budget)
    check(job, CHAIN, feeds())


@pytest.mark.parametrize("host_step", [False, True])
def test_a_filters_job_gives_the_kind_of_picture_that_it_took(ops, tmp_path, host_step):
    model = write_model(tmp_path / "model.onnx", host_step)
    live = Filter(model, ops=ops)
    for pixels in (picture(), picture(1)[..., 0], picture().astype(np.uint16) * 257, picture() / 255):
        job, wanted = live.start(pixels), expected(model, pixels)
        assert steps(job, 0) > 2 and job.result().dtype == pixels.dtype
        assert_same(job.result(), wanted, 1e-5 if pixels.dtype.kind == "f" else 1)
    assert_same(np.asarray(live.start(Image.fromarray(picture())).result()), expected(model, picture()))
