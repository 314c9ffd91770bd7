"""Control flow, sequences and optionals, where the feeds decide what runs."""

import numpy as np
import pytest

from pixelops import InferenceSession, InputError
from tests.model.support import assert_close, assert_like_onnxruntime, parse, random

X = random(3, 4)


def test_a_branch_that_gives_a_constant_is_not_frozen(ops):
    model = parse("""
        g (float[3,4] x) => (float[3,4] y) <float zero = {0}> {
            total = ReduceSum <keepdims = 0> (x)
            positive = Greater(total, zero)
            k = If (positive) <then_branch = a () => (float p) { p = Constant <value_float = 2.0> () },
                               else_branch = b () => (float q) { q = Constant <value_float = 5.0> () }>
            y = Mul(x, k)
        }""")
    assert_like_onnxruntime(ops, model, {"x": X}, {"x": -X}, {"x": X})


def test_a_branch_that_would_fail_does_no_harm_until_taken(ops):
    model = parse("""
        g (float[3,4] x, bool c) => (float[?,?] y) {
            y = If (c) <then_branch = a () => (float[?,?] p) { p = Neg(x) },
                        else_branch = b () => (float[?,?] q) <float[2] w = {1, 2}, int64[1] s = {3}> {
                            q = Reshape(w, s)
                        }>
        }""")
    session = InferenceSession(model, ops=ops)
    assert_close(session.run(None, {"x": X, "c": True}), [-X])
    with pytest.raises(InputError, match=r"'y' \(If\).*'q' \(Reshape\)"):
        session.run(None, {"x": X, "c": False})


LOOP = """
    g (float[3,4] x, int64 trips, float limit) => (float[3,4] y, float[?] sums, int64[?] counts) {
        go = Constant <value = bool {1}> ()
        y, sums, counts = Loop (trips, go, x) <body = step (int64 i, bool c, float[3,4] v)
                => (bool more, float[3,4] next, float sum, int64 count) {
            next = If (c) <then_branch = a () => (float[3,4] p) { p = Add(v, x) },
                           else_branch = b () => (float[3,4] q) { q = Identity(v) }>
            sum = ReduceL1 <keepdims = 0> (next)
            more = Less(sum, limit)
            count = Identity(i)
        }>
    }"""


def test_loops_end_by_count_or_condition(ops):
    runs = [(3, 1e9), (0, 1e9), (50, 30), (1, 1e9), (3, 1e9)]
    feeds = [{"x": X, "trips": np.array(n), "limit": np.array(limit, np.float32)} for n, limit in runs]
    assert_like_onnxruntime(ops, parse(LOOP), *feeds)


def test_a_loop_with_a_fixed_count_runs_in_shaders(gpu):
    model = parse("""
        g (float[3,4] x) => (float[3,4] y) <int64 trips = {4}, float[3,4] start = {0,0,0,0,0,0,0,0,0,0,0,0}> {
            y = Loop (trips, "", start) <body = step (int64 i, bool c, float[3,4] v) => (bool d, float[3,4] next) {
                d = Identity(c) sum = Add(v, x) next = Tanh(sum)
            }>
        }""")
    before = gpu.draws
    assert_like_onnxruntime(gpu, model, {"x": X}, {"x": -X}, strict=True)
    assert gpu.draws > before


def test_a_counter_that_is_declared_as_a_vector(ops):
    model = parse("""
        g (float[3,4] x) => (float[?,?,?] y) <int64[1] trips = {2}> {
            y = Loop (trips, "") <body = step (int64[1] i, bool[1] c) => (bool[1] d, float[1,4] row) {
                d = Identity(c) row = Gather(x, i)
            }>
        }""")
    assert_like_onnxruntime(ops, model, {"x": X})


def test_scan_axes_and_directions(ops):
    model = parse("""
        g (float[3] s, float[3,?] x, float[?,3] z) => (float[3] y, float[3,?] all) {
            y, all = Scan (s, x, z) <num_scan_inputs = 2, scan_input_axes = [-1, 0], scan_input_directions = [0, 1],
                                     scan_output_axes = [1], scan_output_directions = [1],
                body = step (float[3] v, float[3] a, float[3] b) => (float[3] next, float[3] item) {
                    product = Mul(v, a) next = Add(product, b) item = Neg(next)
                }>
        }""")
    assert_like_onnxruntime(ops, model, *({"s": random(3), "x": random(3, n), "z": random(n, 3)} for n in (4, 1)))
    results = InferenceSession(model, ops=ops).run(None, {"s": random(3), "x": random(3, 0), "z": random(0, 3)})
    assert_close(results, [random(3), random(3, 0)])


def test_scan_8_has_a_batch_and_lengths(ops):
    text = """
        g (int64[2] lengths, float[2,3] s, float[2,4,3] x) => (float[2,3] y, float[2,4,3] all) {
            y, all = Scan (lengths, s, x) <num_scan_inputs = 1, directions = [1],
                body = step (float[3] v, float[3] a) => (float[3] next, float[3] item) {
                    next = Add(v, a) item = Neg(next)
                }>
        }"""
    feeds = {"lengths": np.int64([4, 2]), "s": random(2, 3), "x": random(2, 4, 3)}
    assert_like_onnxruntime(ops, parse(text, opset=8), feeds)


def test_positions_in_a_sequence_of_constants_come_from_each_run(ops):
    model = parse("""
        g (int64 at, float[3,4] x) => (float[3,4] y, float[?] rest) <float[1] a = {2}, float[1] b = {3}> {
            both = SequenceConstruct(a, b)
            item = SequenceAt(both, at)
            y = Mul(x, item)
            fewer = SequenceErase(both, at)
            more = SequenceInsert(fewer, a, at)
            rest = ConcatFromSequence <axis = 0> (more)
        }""")
    assert_like_onnxruntime(ops, model, *({"at": np.array(at), "x": X} for at in (0, 1, -1, 0)))


def test_sequences_in_and_out(ops):
    model = parse("""
        g (seq(float[?]) items, float[1] k) => (seq(float[?]) scaled, int64 count) {
            scaled = SequenceMap (items, k) <body = step (float[?] a, float[1] b) => (float[?] c) { c = Mul(a, b) }>
            count = SequenceLength(items)
        }""")
    lists = [random(2), random(5)], [random(2, seed=1), random(5, seed=1)], [random(3)]
    assert_like_onnxruntime(ops, model, *({"items": items, "k": random(1)} for items in lists))


def test_optional_inputs(ops):
    model = parse("""
        g (optional(float[3,4]) maybe, float[3,4] x) => (float[3,4] y) {
            given = OptionalHasElement(maybe)
            y = If (given) <then_branch = a () => (float[3,4] p) { p = OptionalGetElement(maybe) },
                            else_branch = b () => (float[3,4] q) { q = Neg(x) }>
        }""")
    assert_like_onnxruntime(ops, model, {"x": X}, {"x": X, "maybe": 2 * X}, {"x": X, "maybe": None})


def test_bodies_are_plain_callables(ops):
    (y,) = ops.if_(False, then_branch=lambda: X, else_branch=lambda: ops.neg(X))
    doubled, seen = ops.loop(3, None, X, body=lambda i, cond, v: (cond, ops.add(v, v), i))
    total, sums = ops.scan(X[0] * 0, X, body=lambda s, row: [ops.add(s, row)] * 2, num_scan_inputs=1)
    results = [tensor.numpy() for tensor in (y, doubled, seen, total, sums)]
    assert_close(results, [-X, 8 * X, np.arange(3), X.sum(0), X.cumsum(0)])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ops: ops.sequence_at([X], 1), "Position 1 is out of range"),
        (lambda ops: ops.sequence_insert([X], X, -2), "Position -2 is out of range"),
        (lambda ops: ops.sequence_erase([]), "out of range"),
        (lambda ops: ops.sequence_length(X), "Expected a sequence"),
        (lambda ops: ops.split_to_sequence(X, [1, 1]), "add up to 3"),
        (lambda ops: ops.concat_from_sequence([], axis=0), "at least one"),
        (lambda ops: ops.optional_get_element(None), "empty"),
        (lambda ops: ops.if_([True, False], then_branch=list, else_branch=list), "one value for cond"),
        (lambda ops: ops.scan(X, X.T, body=list, num_scan_inputs=2), "one length"),
    ],
)
def test_wrong_arguments(cpu, call, message):
    with pytest.raises(InputError, match=message):
        call(cpu)
