"""The limit on GPU memory, and memory over a long life."""

import gc
import os
import re

import numpy as np
import pytest

from pixelops import DeviceMemoryError, Filter, GPUPixelOps, InferenceSession, InputError
from pixelops.runtime import efforts
from tests.filters.networks import distance, photo
from tests.floor.support import NETWORK, X, check, feeds, network
from tests.gl.processes import run_apart
from tests.hosts.scenes import resident_megabytes


def test_a_session_says_what_it_needed_and_that_much_is_enough():
    with GPUPixelOps(memory=3) as ops:
        session = InferenceSession(NETWORK, ops=ops)
        with pytest.raises(DeviceMemoryError, match=r"the limit is 3\.0 MB") as raised:
            session.run(None, feeds(200, 300))
        check(session)
        ops.pool.context.memory.limit = (float(re.search(r"at least ([\d.]+) MB", str(raised.value))[1]) + 0.1) * 1e6
        check(session, 200, 300)


def test_idle_textures_make_room():
    with GPUPixelOps(memory=3) as ops:
        session, kept = InferenceSession(NETWORK, ops=ops), ops.tensor(X)
        for size in [(10, 900), (900, 10), (100, 100), (30, 400)] * 2:
            check(session, *size)
            assert 1e6 < ops.pool.context.memory.used <= 3e6
        np.testing.assert_array_equal(kept.numpy(), X)


def test_the_weights_of_cached_plans_make_room():
    with GPUPixelOps(memory=3) as ops:
        for number in range(16):
            table = np.arange(50_000, dtype=np.float32) + number
            np.testing.assert_array_equal(ops.add(np.float32([1]), table.tolist()).numpy(), table + 1)
        assert len(ops.engine.plans) < 16


def test_a_filter_tiles_to_fit(cpu):
    with GPUPixelOps(memory=12) as ops:
        _taken = ops.tensor(np.zeros(2_000_000, np.float32))  # which the filter's own estimate does not know of
        assert (
            distance(Filter("upscale2x", ops=ops)(photo(300, 300)), Filter("upscale2x", ops=cpu)(photo(300, 300))) <= 1
        )


def test_the_limit_has_a_default_and_a_setting(gpu, monkeypatch):
    assert 1e8 < gpu.pool.context.memory.limit < 1e12
    monkeypatch.setenv("PIXELOPS_MEMORY", "70")
    assert GPUPixelOps().pool.context.memory.limit == 70e6
    for wrong in "lots", "0", "nan":
        monkeypatch.setenv("PIXELOPS_MEMORY", wrong)
        with pytest.raises(InputError, match="PIXELOPS_MEMORY"):
            GPUPixelOps()


def stays_flat(work, count, ops):
    """The second half of the work may leave no more behind than the first, which fills the caches."""
    seen = []
    for number in range(count):
        work(number)
        if number + 1 in (count // 2, count):
            gc.collect()
            with ops.engine.context as context:
                context.gl.gc()
                seen.append((resident_megabytes(), context.memory.used / 2**20))
    print(f"{count:,} times: host and GPU MiB halfway and at the end: {np.round(seen, 2).tolist()}")
    (host, gpu), (last_host, last_gpu) = seen
    assert last_host < host + 10 and last_gpu <= 1.1 * gpu + 0.1


def many_runs(count, repeats=5):
    efforts.RUNS, efforts.SECONDS, efforts.LONG_SECONDS = count // 8, 0, np.inf  # the second plan comes early
    ops, shapes = GPUPixelOps(), min(count // repeats // 4, 1000)  # more than a session keeps plans for
    session, sizes = InferenceSession(NETWORK, ops=ops), np.random.default_rng(0).integers(8, 48, (shapes, 2))
    stays_flat(lambda number: check(session, *sizes[number // repeats % shapes]), count, ops)


def many_sessions(count):
    shared = GPUPixelOps()

    def work(number):
        """Every other one has a context of its own, and is not closed.

        The models recur: llvmpipe keeps some memory for each distinct shader, even after it is deleted.
        """
        ops = GPUPixelOps() if number % 2 else shared
        session = InferenceSession(network(seed=number % 5), ops=ops)
        assert np.isfinite(session.run(None, feeds())[0]).all()

    stays_flat(work, count, shared)


@pytest.mark.skipif(not os.path.exists("/proc/self/statm"), reason="host memory is read from /proc")
@pytest.mark.parametrize(("life", "count"), [(many_runs, 1800), (many_sessions, 40)])
def test_memory_stays_flat(life, count):
    run_apart(life, count)


if __name__ == "__main__":
    many_runs(100_000, repeats=25)
    many_sessions(500)
