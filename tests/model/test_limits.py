"""A small file cannot ask for endless work or memory."""

import cProfile
import json
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import onnx
import pytest

from pixelops import InferenceSession, InputError, ModelError, PixelOpsError, limits
from pixelops.model.loading import Model
from tests.model.support import assert_close, one_node, parse, random

ROOT = Path(__file__).parents[2]
PICTURE, BILLION, FOREVER = random(1, 1, 2, 2), 10**9, 2**63 - 1


@pytest.fixture
def frugal():
    """Fails a test that holds 32 MiB at once."""
    tracemalloc.start()
    yield
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**25


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "limit"),
    [
        ("ConstantOfShape", [[10**5, 10**5]], {}, "ELEMENTS"),
        ("ConstantOfShape", [[0, 10**5, 10**5]], {}, "ELEMENTS"),
        ("Expand", [PICTURE, [BILLION, 1, 2, 2]], {}, "ELEMENTS"),
        ("Tile", [PICTURE, [1, 1, 10**5, 10**5]], {}, "ELEMENTS"),
        ("Pad", [PICTURE, [0, 0, 10**5, 10**5] * 2], {}, "ELEMENTS"),
        ("Add", [random(10**5, 1), random(10**5)], {}, "ELEMENTS"),
        ("MatMul", [random(10**5, 1), random(1, 10**5)], {}, "ELEMENTS"),
        ("Gather", [random(1, 10**5), np.zeros(10**5, int)], {}, "ELEMENTS"),
        ("GatherND", [random(1, 10**5), np.zeros((10**5, 1), int)], {}, "ELEMENTS"),
        ("OneHot", [np.arange(1000), 10**7, [0.0, 1.0]], {}, "ELEMENTS"),
        ("RandomNormal", [], {"shape": [10**5, 10**5]}, "ELEMENTS"),
        ("Resize", [PICTURE, None, [1.0, 1.0, 1e5, 1e5]], {}, "ELEMENTS"),
        ("Resize", [PICTURE, None, None, [1, 1, 1, BILLION]], {}, "LENGTH"),
        ("Range", [0, BILLION, 1], {}, "LENGTH"),
        ("HannWindow", [BILLION], {}, "LENGTH"),
        ("DFT", [random(1, 4, 1), BILLION], {}, "LENGTH"),
        ("Conv", [PICTURE, PICTURE], {"pads": [10**5] * 4, "strides": [10**5] * 2}, "ELEMENTS"),
        ("Conv", [PICTURE, PICTURE], {"strides": [FOREVER, 1]}, "WINDOW"),
        ("Conv", [PICTURE, random(1, 1, 200, 200)], {"pads": [10**4] * 4}, "MULTIPLICATIONS"),
        ("ConvTranspose", [PICTURE, PICTURE], {"strides": [1000, 1000]}, "PIECES"),
        ("MaxPool", [PICTURE], {"kernel_shape": [BILLION, 1], "auto_pad": "SAME_UPPER"}, "WINDOW"),
        ("Split", [PICTURE], {"num_outputs": BILLION}, "PIECES"),
        ("RNN", [np.broadcast_to(np.float32(0), (2**20 + 1, 1, 1)), [[[1.0]]], [[[1.0]]]], {"hidden_size": 1}, "STEPS"),
        ("SplitToSequence", [random(10**5)], {}, "PIECES"),
    ],
)
def test_too_large(ops, frugal, op_type, inputs, attributes, limit):
    model, feeds = one_node(op_type, 21, inputs, **attributes)
    with pytest.raises(InputError, match=rf"'node' \({op_type}\).*pixelops.limits.{limit}"):
        InferenceSession(model, ops=ops).run(None, feeds)


def test_strings_cannot_run_away(cpu, frugal):
    with pytest.raises(InputError, match="LENGTH"):
        cpu.string_concat(["a" * 10**6], [""] * 1000)
    assert cpu.regex_full_match(["a" * 99 + "b", "aa"], pattern="(a+)+").numpy().tolist() == [False, True]


def test_loading_leaves_large_constants_for_the_run(cpu, frugal):
    model = parse("""
        g () => (float[?,?] y, float[?,?] z) <int64[2] huge = {30000, 30000}, int64[2] large = {4000, 4000}> {
            a = ConstantOfShape(huge) y = Exp(a)
            b = ConstantOfShape(large) z = MatMul(b, b)
        }""")
    assert [node.op_type for node in Model(model).graph_for(["y", "z"]).nodes] == ["ConstantOfShape", "Exp", "MatMul"]


def test_what_is_not_folded_gives_the_same(ops, monkeypatch):
    monkeypatch.setattr(limits, "FOLDED", 0)
    model = parse(
        "g (float[1] x) => (float[999] y) <int64[1] n = {999}> { a = ConstantOfShape(n) b = Exp(a) y = Add(x, b) }"
    )
    session = InferenceSession(model, ops=ops)
    assert len(session.model.graph_for(["y"]).nodes) == 3
    assert_close(session.run(None, {"x": [2]}), [np.full(999, 3, np.float32)])


def loop(count, steps):
    return parse(f"""
        g (float x) => (float y) <int64 n = {{{count}}}, bool go = {{1}}, float zero = {{0}}> {{
            y = Loop (n, go, x) <body = b (int64 i, bool c, float v) => (bool d, float u) {{ {steps} }}>
        }}""")


@pytest.mark.parametrize("condition", ["Identity(c)", "Identity(go)", "Constant <value = bool {1}> ()"])
def test_a_loop_that_cannot_end_fails_at_once(ops, condition):
    with pytest.raises(InputError, match=f"{FOREVER:,} iterations"):
        InferenceSession(loop(FOREVER, f"d = {condition} u = Neg(v)"), ops=ops).run(None, {"x": 1})


def test_a_condition_that_is_always_false_ends_any_loop(ops):
    session = InferenceSession(loop(FOREVER, "d = Constant <value = bool {0}> () u = Neg(v)"), ops=ops)
    assert session.run(None, {"x": 1}) == [-1]


def test_a_loop_that_does_not_end_is_stopped_and_spoils_nothing(ops, monkeypatch):
    monkeypatch.setattr(limits, "OPEN_ITERATIONS", 50)
    session = InferenceSession(loop(FOREVER, "d = Greater(v, zero) u = Identity(v)"), ops=ops)
    with pytest.raises(InputError, match="ITERATIONS"):
        session.run(None, {"x": 1})
    assert session.run(None, {"x": -1}) == [-1]


def test_loops_inside_each_other_share_their_iterations(ops, monkeypatch):
    inner = "u = Loop (n, go, v) <body = b (int64 j, bool e, float p) => (bool e, float q) { q = Neg(p) }>"
    session = InferenceSession(loop(7, f"d = Identity(c) {inner}"), ops=ops)
    monkeypatch.setattr(limits, "ITERATIONS", 55)
    with pytest.raises(InputError, match="ITERATIONS"):
        session.run(None, {"x": 1})
    monkeypatch.setattr(limits, "ITERATIONS", 56)
    assert session.run(None, {"x": 1}) == [-1]


def calls(levels, body, leaf="y = Neg(x)"):
    """Functions F0 to F`levels`, of which each but the last has `body`, with NEXT for the one after it."""
    bodies = [body.replace("NEXT", f"acme.F{level + 1}") for level in range(levels)] + [leaf]
    head = '<domain: "acme", opset_import: ["": 21, "acme": 1]>'
    functions = "".join(f"{head} F{level} (x) => (y) {{ {text} }}" for level, text in enumerate(bodies))
    return parse(f"g (float x) => (float y) {{ y = acme.F0(x) }} {functions}", acme=1)


BRANCHES = (
    "y = If (x) <then_branch = a () => (float p) { p = NEXT(x) }, else_branch = b () => (float q) { q = NEXT(x) }>"
)
TWICE, LARGE = "t = NEXT(x) y = NEXT(t)", f"y = Constant <value_ints = {[*range(10**5)]}> ()"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (calls(40, TWICE), "NODES"),
        (calls(20, BRANCHES), "NODES"),
        (calls(15, TWICE, LARGE), "NODES"),
        (calls(2000, "y = NEXT(x)"), "NESTING"),
        (calls(3, BRANCHES, "y = acme.F1(x)"), "calls itself"),
    ],
    ids=["nodes", "branches", "bytes", "depth", "circle"],
)
def test_functions_are_measured_before_they_are_expanded(frugal, model, message):
    with pytest.raises(ModelError, match=message):
        Model(model)


def test_subgraphs_nest_as_deep_as_the_limit(ops):
    def nested(depth):
        model = parse("g (bool c, float x) => (float y) {}")
        graph, name = model.graph, "y"
        for level in range(depth):
            node = graph.node.add(op_type="If", input=["c"], output=[name])
            branches = [node.attribute.add(name=side, type="GRAPH").g for side in ("then_branch", "else_branch")]
            graph, name = branches[0], f"y{level}"
            graph.output.add(name=name)
            branches[1].output.add(name="x")
        graph.node.add(op_type="Neg", input=["x"], output=[name])
        return model

    assert InferenceSession(nested(limits.NESTING), ops=ops).run(None, {"c": True, "x": 1}) == [-1]
    with pytest.raises(ModelError, match="NESTING"):
        Model(nested(limits.NESTING + 1))


def test_a_sparse_tensor_is_measured_first(frugal):
    model = parse("g () => (float[?] y) { y = Neg(w) }")
    values, indices = onnx.numpy_helper.from_array(random(1), "w"), onnx.numpy_helper.from_array(np.array([0]))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, indices, [BILLION]))
    with pytest.raises(ModelError, match=r"'w'.*LENGTH"):
        Model(model)


@pytest.mark.parametrize(("tensors", "elements", "message"), [(100, 2**18, "DATA_REUSE"), (1, 4, "do not suit")])
def test_external_data_is_not_read_beyond_need(frugal, tmp_path, tensors, elements, message):
    model = parse("g () => (float[?] y) { y = Neg(w0) }")
    for number in range(tensors):
        tensor = model.graph.initializer.add(name=f"w{number}", dims=[elements], data_type=1, data_location="EXTERNAL")
        tensor.external_data.add(key="location", value="weights")
    (tmp_path / "weights").write_bytes(bytes(2**20))
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(ModelError, match=message):
        Model(tmp_path / "model.onnx")


def test_a_declared_shape_is_measured_before_it_is_prepared(cpu, frugal):
    with pytest.raises(PixelOpsError, match="ELEMENTS"):
        InferenceSession(parse("g (float[100000,100000] x) => (float y) { y = Neg(x) }"), ops=cpu).prepare()


def test_the_docs_state_the_limits():
    rows = dict(re.findall(r"^\| `([A-Z_]+)` \| ([\d,]+) \|", (ROOT / "docs/models.md").read_text(), re.MULTILINE))
    assert len(rows) == 11
    assert rows == {name: f"{getattr(limits, name):,}" for name in rows}


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_mutations_give_results_or_our_own_errors():
    command = [sys.executable, "-m", "tests.model.mutations", "--cpu", "1000", "--gpu", "100"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stderr[-2000:]
    counts = json.loads(done.stdout)
    assert counts.keys() == {"ran", "refused"}
    assert min(counts.values()) > 200


BLOCKS = {
    "chain": "a{i} = Relu(x{i}) b{i} = Neg(a{i}) c{i} = Abs(b{i}) x{j} = Sqrt(c{i})",
    "residual": "a{i} = MatMul(x{i}, w) b{i} = Tanh(a{i}) c{i} = Transpose(b{i}) x{j} = Add(c{i}, x{i})",
    "fan": "a{i} = Neg(x0) b{i} = Abs(w) c{i} = Mul(a{i}, b{i}) x{j} = Max(c{i}, x{i})",
}


@pytest.mark.parametrize("block", BLOCKS)
def test_work_is_linear_in_the_number_of_nodes(gpu, block):
    def calls_for(nodes):
        steps = " ".join(BLOCKS[block].format(i=i, j=i + 1) for i in range(nodes // 4))
        model = parse(f"g (float[2,2] x0) => (float[2,2] x{nodes // 4}) <float[2,2] w = {{1, 2, 3, 4}}> {{ {steps} }}")
        before = gpu.draws
        with cProfile.Profile() as profile:
            InferenceSession(model, ops=gpu, strict=True).run(None, {"x0": random(2, 2)})
        assert gpu.draws > before
        return sum(entry.callcount for entry in profile.getstats())

    calls_for(100)  # what is done once for all models
    assert calls_for(5000) < 5.5 * calls_for(1000)
