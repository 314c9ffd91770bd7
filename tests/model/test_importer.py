"""Graph structure, functions and diagnostics."""

import weakref

import numpy as np
import pytest
from onnx import helper

from pixelops import InferenceSession, InputError, ModelError
from pixelops.model.graph import Graph, Node
from pixelops.model.loading import Model
from pixelops.ops.core.registry import OPERATORS
from pixelops.support.tensor import HostTensor
from tests.model.support import assert_close, assert_like_onnxruntime, one_node, parse, random

X = random(2, 3)


def test_unsorted_and_dead_nodes(ops):
    model = parse("g (float[2,3] x) => (float[2,3] y) { y = Add(a, b) dead = Unheard(y, z) b = Exp(a) a = Neg(x) }")
    assert_close(InferenceSession(model, ops=ops).run(None, {"x": X}), [np.exp(-X) - X])


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("a = Add(x, y) y = Neg(a)", "cycle"),
        ("y = Add(x, y)", "cycle"),
        ("y = Add(x, ghost)", r"Node 'y' \(Add\) reads 'ghost', which nothing defines"),
        ("z = Neg(x)", "An output reads 'y'"),
        ("y = Neg(x) y = Abs(x)", "'y' is defined 2 times"),
        ("y = Add(x)", "input 'B' is missing"),
        ("y = Neg(x, x)", "at most 1"),
        ("y = Concat(x, x)", "attribute 'axis' is missing"),
        ("y = Elu <alpha = 1> (x)", "'alpha' must be of type FLOAT"),
        ("y = Elu <beta = 1.0> (x)", "no attribute 'beta' in opset 21"),
    ],
)
def test_broken_graphs(nodes, message):
    with pytest.raises(ModelError, match=message):
        Model(parse(f"g (float[2,3] x) => (float[2,3] y) {{ {nodes} }}"))


def test_one_error_lists_every_node_that_cannot_run():
    model = parse("""
        g (float[2,3] x, bool c, float[2] s) => (float[?,?] y) {
            first = Frobnicate(x)
            second = Frobnicate(first)
            third = Resize <mode = "lanczos"> (second, "", s)
            y = If (c) <then_branch = a () => (float[?,?] fourth) { fourth = acme.Twist(third) },
                        else_branch = b () => (float[?,?] fine) { fine = Neg(third) }>
        }""")
    with pytest.raises(ModelError, match=r"'first' \(Frobnicate\), 'second'.*'third'.*lanczos.*'fourth' \(acme.Twist"):
        Model(model)


def test_names_cannot_disturb_a_terminal():
    model, _ = one_node("Bad\x1b[2J\nType", 21, [X])
    model.graph.node[0].name = "two\nlines"
    with pytest.raises(ModelError) as caught:
        Model(model)
    assert str(caught.value).isprintable()


def test_ignored_attributes_are_listed(cpu):
    model, _ = one_node("BatchNormalization", 9, [X, *[[1.0] * 3] * 4], momentum=0.5, epsilon=0.1)
    assert InferenceSession(model, ops=cpu).warnings == [
        "Node 'node' (BatchNormalization): attribute 'momentum' is ignored; it does not affect the result."
    ]


def test_errors_while_running_name_the_node(ops):
    model = parse("g (float[?,?] x, float[?,?] w) => (float[?,?] y) { product = MatMul(x, w) y = Neg(product) }")
    session = InferenceSession(model, ops=ops)
    with pytest.raises(InputError, match=r"Node 'product' \(MatMul\)"):
        session.run(None, {"x": X, "w": X})
    assert_close(session.run(None, {"x": X, "w": X.T}), [-X @ X.T])


def test_a_long_chain_in_reverse_needs_no_recursion(cpu):
    model = parse("g (float[1] v0) => (float[1] v20001) {}")
    model.graph.node.extend(helper.make_node("Neg", [f"v{n}"], [f"v{n + 1}"]) for n in reversed(range(20001)))
    assert InferenceSession(model, ops=cpu).run(None, {"v0": [2]})[0] == -2


def test_constants_fold_once_but_random_nodes_stay():
    model = parse("""
        g (float[2] x) => (float[2] y) <float[2] w = {1, 4}> {
            root = Sqrt(w) noise = RandomUniformLike(root) y = Sum(x, root, noise)
        }""")
    graph = Model(model).graph_for(["y"])
    assert [node.op_type for node in graph.nodes] == ["RandomUniformLike", "Sum"]
    assert {name: value.array.tolist() for name, value in graph.constants.items()} == {"root": [1, 2]}


def test_loading_and_tracing_use_up_no_random_numbers(ops):
    session = InferenceSession(one_node("RandomUniform", 21, [], shape=[4], seed=3.0)[0], ops=ops)
    first, second = (session.run(None, {})[0] for _ in range(2))
    assert_close(first, ops.random_uniform(shape=[4], seed=3.0).numpy())
    assert (first != second).all()


def test_values_are_freed_after_their_last_use(cpu):
    made, alive = [], []

    def step(ops, x):
        alive.append(sum(reference() is not None for reference in made))
        made.append(weakref.ref(y := ops.neg(x)))
        return y

    nodes = tuple(Node("", "Step", (f"v{n}",), (f"v{n + 1}",), step) for n in range(5))
    Graph(("v0",), nodes, ("v5",), {}).run(cpu, {"v0": HostTensor(X)})
    assert alive == [0, 1, 1, 1, 1]


FUNCTIONS = """
    g (float[2,3] x, bool c) => (float[2,3] y, float[2,3] z) {
        t = local.Leak <slope = 0.5> (x)
        u = local.Leak (t)
        y, unused = local.Pick <slope = 0.25> (c, u)
        z = local.Limit (x)
    }
    <domain: "local", opset_import: ["": 21]>
    Leak <slope: float = 0.1> (x) => (y) { t = Neg(x) y = LeakyRelu <alpha: float = @slope> (t) }
    <domain: "local", opset_import: ["": 21, "local": 1]>
    Pick <slope> (c, x) => (y, t) {
        t = Exp(x)
        y = If (c) <then_branch = a () => (float[2,3] u) { u = LeakyRelu <alpha: float = @slope> (x) },
                    else_branch = b () => (float[2,3] v) { v = local.Leak(t) }>
    }
    <domain: "local", opset_import: ["": 21]>
    Limit (x, low) => (y) { high = Constant <value_float = 0.25> () y = Clip(x, low, high) }
"""


def test_local_functions(ops):
    def leak(x, slope):
        return np.where(x < 0, x * np.float32(slope), x)

    session, u = InferenceSession(parse(FUNCTIONS, local=1), ops=ops), leak(-leak(-X, 0.5), 0.1)
    assert_close(session.run(None, {"x": X, "c": True}), [leak(u, 0.25), np.minimum(X, 0.25)])
    assert_close(session.run(["y"], {"x": X, "c": False}), [leak(-np.exp(u), 0.1)])


def test_a_function_may_give_back_its_input(cpu):
    text = 'g (float[2,3] x) => (float[2,3] y) { y = local.F(x) } <domain: "local"> F (a) => (a) {}'
    assert_close(InferenceSession(parse(text, local=1), ops=cpu).run(None, {"x": X}), [X])


def test_a_recursive_function_is_refused():
    text = 'g (float[1] x) => (float[1] y) { y = local.F(x) } <domain: "local"> F (a) => (b) { b = local.F(a) }'
    with pytest.raises(ModelError, match="'F' calls itself"):
        Model(parse(text, local=1))


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes"),
    [
        ("HardSigmoid", [X], {"alpha": 0.7}),
        ("Gelu", [X], {"approximate": "tanh"}),
        ("Clip", [X, None, 0.25], {}),
        ("LayerNormalization", [X, random(3)], {"outputs": 2}),
    ],
)
def test_an_operator_without_a_method_runs_its_schemas_body(ops, monkeypatch, op_type, inputs, attributes):
    monkeypatch.delitem(OPERATORS, ("", op_type))
    assert_like_onnxruntime(ops, *one_node(op_type, 21, inputs, **attributes))


def test_a_seeded_dropout_advances_and_repeats(ops):
    model = parse("""
        g (float[200] x) => (float[200] y) <float ratio = {0.5}, bool training = {1}> {
            y = Dropout <seed = 7> (x, ratio, training)
        }""")
    sessions = InferenceSession(model, ops=ops), InferenceSession(model, ops=ops)
    runs, again = ([session.run(None, {"x": np.ones(200, np.float32)})[0] for _ in range(2)] for session in sessions)
    assert_close(again, runs)
    assert not np.array_equal(*runs)


@pytest.mark.parametrize(
    ("total", "joined"),
    [
        ("ReduceSum(e, last)", True),
        ("ReduceSum(e, first)", True),
        ("ReduceSum(e)", False),
        ("ReduceSum <keepdims = 0> (e, last)", False),
        ("ReduceSum(other, last)", False),
    ],
)
def test_a_spelled_out_log_softmax_keeps_its_meaning(ops, total, joined):
    model = parse(f"""
        g (float[3,3] x) => (float[3,3] y, float[3,3] e) <int64[1] last = {{-1}}, int64[1] first = {{0}}> {{
            top = ReduceMax(x, last) s = Sub(x, top) e = Exp(s) z = Sub(e, top) other = Exp(z)
            t = {total} l = Log(t) y = Sub(s, l)
        }}""")
    assert_like_onnxruntime(ops, model, {"x": random(3, 3)})
    assert ("LogSoftmax" in [node.op_type for node in Model(model).graph_for(["y"]).nodes]) == joined
