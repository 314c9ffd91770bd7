"""One session agrees with onnxruntime over a run of sizes: no plan is used beyond its guards.

PIXELOPS_RANDOM_GRAPHS sets how many graphs, and PIXELOPS_FIRST_GRAPH the first one's seed.
"""

import logging
import os
from contextlib import suppress

import numpy as np
import onnx.printer
import pytest

from pixelops import CPUOps, InferenceSession, PixelOpsError
from pixelops.support.tensor import HostTensor
from tests.devices import poisoned_ops
from tests.host.oracle import onnxruntime_session
from tests.ops.graph import assert_close
from tests.plans.open_graphs import OpenGraph

FIRST = int(os.environ.get("PIXELOPS_FIRST_GRAPH", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("PIXELOPS_RANDOM_GRAPHS", "12")))
# onnxruntime can end the process when one of these gets an empty tensor. NumPy is the oracle there.
CRASH_ON_NOTHING = {"Conv", "ConvTranspose", "MaxPool", "AveragePool", "Resize", "Pad", "CumSum", "Tile", "Trilu"}
CRASH_ON_NOTHING |= {"InstanceNormalization", "LayerNormalization", "ReduceMax", "ReduceMin", "ReduceMean", "MatMul"}
SIDE = 128  # of a texture, so that small tensors already fold, and larger ones do not fit


def sizes_for(g):
    """Small and odd ones, equal ones, each side of a texture's limit, one that is long, and then 1 and 0."""
    runs = [g.between(2, 12, 3) for _ in range(4)] + [[4, 4, 4], [2, 2, 2], [3, 17, 2]]
    runs += [[g.pick(SIDE - 5, SIDE - 4, SIDE - 3, SIDE + 1), 3, 2], [2, g.between(60, 300), 2], [33, 34, 2]]
    runs = g.rng.permutation(runs).tolist()
    for special in 1, 0:
        runs.insert(g.between(0, len(runs)), g.rng.permutation([special, 5, 6]).tolist())
    return [dict(zip("abc", sizes, strict=True)) for sizes in runs]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_graph_over_many_sizes_and_then_from_the_cache(seed, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("PIXELOPS_CACHE", str(tmp_path))
    caplog.set_level(logging.DEBUG, "pixelops")
    g = OpenGraph(seed)
    model, _ = g.finish()
    print(onnx.printer.to_text(model.graph)[-6000:])
    oracle, sizes = onnxruntime_session(model), sizes_for(g)
    for launch in range(2):
        with poisoned_ops(**{"texture_side": SIDE} if seed % 2 else {}) as ops:
            session = InferenceSession(model, ops=ops)
            for each in (
                sizes if launch == 0 else [{name: size + 1 for name, size in each.items()} for each in sizes[:4]]
            ):
                compare(session, oracle, g.feeds_at(each), each)
            assert ops.draws
    # Open sizes may be given up for a reason, but never because some code could not handle them.
    assert [
        r.message for r in caplog.records if r.exc_info and r.exc_info[0] in (TypeError, KeyError, AssertionError)
    ] == []


def compare(session, oracle, feeds, sizes):
    print(sizes)
    graph, crashes = session.model.graph, False
    values = {**graph.constants, **{name: HostTensor(x) for name, x in feeds.items()}}
    try:
        for node in graph.nodes:
            crashes |= node.op_type in CRASH_ON_NOTHING and not values[node.inputs[0]].size
            values.update(zip(node.outputs, node.run(CPUOps(), values), strict=True))
    except PixelOpsError:  # the graph has no meaning at these sizes, and they must not spoil the next
        with pytest.raises(PixelOpsError):
            session.run(None, feeds)
        return
    expected = [values[name].array for name in graph.outputs]
    with suppress(Exception):  # onnxruntime refuses a few empty and short inputs that pixelops takes
        expected = expected if crashes else oracle.run(None, feeds)
    for actual, wanted in zip(session.run(None, feeds), expected, strict=True):
        assert_close(actual, wanted, atol=2e-4 * max(1, np.abs(wanted[np.isfinite(wanted)]).max(initial=0)))
