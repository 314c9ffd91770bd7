"""Tensors that share a texture must never meet in it."""

import itertools

import numpy as np
import pytest

from benchmarks.graphs import build
from pixelops import InferenceSession
from pixelops.gl.limits import Limits
from pixelops.gl.texture import CORNER, FLOAT16, FLOAT32, MARGIN, Spec
from pixelops.gpu.kernels.library import CONV_KERNELS
from pixelops.gpu.planning.allocation import assign
from pixelops.runtime.profiling import steps_of
from tests.devices import forcing, poisoned_ops


@pytest.mark.parametrize("barriers", [False, True])
@pytest.mark.parametrize("seed", range(20))
def test_tensors_that_are_alive_together_do_not_overlap(seed, barriers):
    rng, limits = np.random.default_rng(seed), Limits(256, 8, 16, 65536, 256, barriers=barriers)
    specs = {
        step: Spec(*rng.integers(1, 2 ** rng.integers(1, 8), 2), rng.integers(1, 9), (FLOAT32, FLOAT16)[step % 7 == 0])
        for step in range(60)
    }
    reads = {step: {int(step - back) for back in rng.geometric(0.3, 2) if back <= step} for step in specs}
    results = {17, 59}
    textures, homes = assign(specs, reads, results, limits)

    assert len(textures) < len(specs) / 2
    for step, (number, (left, top)) in homes.items():
        width, height, layers, format_ = specs[step]
        assert textures[number].holds(Spec(left - MARGIN + width, top - MARGIN + height, layers, format_))
        assert max(textures[number][:2]) + MARGIN <= limits.texture_side
        assert min(left, top) >= MARGIN and left % 2 == top % 2 == 0
    assert all(homes[step].origin == CORNER for step in results)
    for early, late in itertools.combinations(specs, 2):
        alive = early in results or any(early in reads[step] for step in range(late, len(specs)))
        if alive and homes[early].texture == homes[late].texture:
            (a, b), (x, y) = homes[early].origin, homes[late].origin
            apart = a + specs[early].width <= x or x + specs[late].width <= a
            assert barriers and (apart or b + specs[early].height <= y or y + specs[late].height <= b)


@pytest.mark.parametrize("barriers", [False, True])
def test_a_draw_reads_its_own_texture_only_behind_a_barrier(cpu, barriers):
    ops = poisoned_ops()
    if not barriers or not ops.pool.context.limits.barriers:
        ops, barriers = poisoned_ops(barriers=False), False
    ops = forcing(ops, CONV_KERNELS[0])
    model, feeds = build("compact", [1, 3, 9, 11]), {"input": np.random.default_rng(0).random((1, 3, 9, 11), "f4")}
    with steps_of(ops) as steps:
        (got,) = InferenceSession(model, ops=ops, strict=True).run(None, feeds)
    np.testing.assert_allclose(got, InferenceSession(model, ops=cpu).run(None, feeds)[0], atol=1e-4)
    steps = [step.planned for step in steps]
    assert any(step.waits for step in steps) == barriers
    for before, step in itertools.pairwise([None, *steps]):
        if step.target in dict(step.sources).values() or (before and before.target == step.target):
            assert step.waits or (not barriers and step.target not in dict(step.sources).values())
