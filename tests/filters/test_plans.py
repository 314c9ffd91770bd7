"""A filter's plans: how much compiling they get, and that those kept on disk serve only the same filter."""

import numpy as np

from pixelops import Filter
from pixelops.runtime.replay import Replayer
from pixelops.runtime.tracing import Tracer
from tests.devices import poisoned_ops
from tests.filters.networks import LOCAL, distance, photo, save


def test_expected_work_reaches_every_runner(gpu, monkeypatch):
    told = []
    monkeypatch.setattr(Replayer, "expect", lambda self, seconds: told.append(seconds))
    apply = Filter(["blur", "sharpen"], ops=gpu, scale=2)
    apply(photo(9, 9))
    assert max(told) < 1
    apply.expect(60)
    apply(photo(9, 9))
    assert told[-3:] == [60] * 3


def test_a_second_launch_plans_nothing_and_other_options_get_other_plans(cpu, tmp_path, monkeypatch):
    monkeypatch.setenv("PIXELOPS_CACHE", str(tmp_path / "cache"))
    body = LOCAL["plain"][0].replace("y =", "s =") + " y = Mul(s, gain)"
    model, traces, trace = save(tmp_path, body, "float[1,3,H,W] x, float gain"), [], Tracer.trace
    monkeypatch.setattr(Tracer, "trace", lambda *given: traces.append(1) or trace(*given))
    changes = [{}, {"strength": 0.5}, {"inputs": {"gain": 0.5}}, {"channel_order": "bgr"}, {"input_range": "0..2"}]
    for launch in range(2):
        traces.clear()
        with poisoned_ops() as gpu:
            for options in ({"inputs": {"gain": 1}} | change for change in changes):
                for pixels in photo(20, 30), np.dstack([photo(20, 30), photo(20, 30)[..., 0]]):
                    expected = Filter(model, ops=cpu, **options)(pixels)
                    assert distance(Filter(model, ops=gpu, **options)(pixels), expected) <= 1
        assert bool(traces) == (launch == 0)
