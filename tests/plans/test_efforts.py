"""When a graph gets a better plan. The seconds here are made up."""

from pixelops import GPUPixelOps, InferenceSession
from pixelops.runtime import efforts
from pixelops.runtime.efforts import Efforts
from pixelops.runtime.profiling import steps_of
from pixelops.support.effort import FIRST, USUAL
from tests.model.support import assert_close, oracle
from tests.plans.support import convolutions, picture, watch


def efforts_of(sizes, seconds, may_plan=True):
    book, chosen = Efforts(lambda *_: None), []
    for size in sizes:
        chosen.append(book.of(size, may_plan=may_plan))
        book.count(size, seconds)
    return chosen


def test_a_size_that_takes_the_time_gets_a_plan_of_its_own():
    chosen = efforts_of(["a"] * 300 + ["b"], 0.01)
    assert chosen[100] == chosen[-1] == FIRST and chosen[200].fixed and not chosen[200].general


def test_many_sizes_that_come_again_get_one_plan_between_them():
    assert set(efforts_of(list(range(50)) * 40, 0.01)) == {FIRST, USUAL}


def test_neither_a_new_size_nor_a_game_ever_starts_planning():
    assert set(efforts_of([size for size in range(100) for _ in range(3)], 9)) == {FIRST}
    assert set(efforts_of(["a"] * 100, 9, may_plan=False)) == {FIRST}


def test_the_better_plan_is_right_and_is_the_last(gpu, monkeypatch):
    monkeypatch.setattr(efforts, "LONG_SECONDS", 0)
    ops, feeds = GPUPixelOps(pool=gpu.pool), picture(1, 20, 24)
    session, want, programs = InferenceSession(convolutions(), ops=ops), oracle(convolutions()).run(None, feeds), []
    for number in range(8):
        costs = watch(monkeypatch) if number == 6 else None
        with steps_of(ops) as steps:
            assert_close(session.run(None, feeds), want, 1e-4)
        programs.append([program.digest for step in steps for program in step.programs])
        assert not costs
    assert programs[0] == programs[3] != programs[4] == programs[7]
