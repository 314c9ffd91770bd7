"""A size never seen writes no shader text, compiles nothing and uploads no weights."""

import numpy as np
import pytest

from pixelops import GPUPixelOps, InferenceSession, InputError, to_tensor
from tests.model.support import assert_close, assert_like_onnxruntime, oracle, parse, random
from tests.plans.support import convolutions, decoder, detector, picture, watch


def run(session, expected, feeds):
    draws, results = session.ops.draws, session.run(None, feeds)
    assert_close(results, expected.run(None, feeds), 1e-4)
    assert session.ops.draws > draws
    return results


def test_pictures_and_batches(gpu, monkeypatch):
    session, expected = InferenceSession(convolutions(), ops=gpu, strict=True), oracle(convolutions())
    run(session, expected, picture(2, 20, 24))
    costs = watch(monkeypatch)
    for size in (3, 21, 23), (2, 7, 50), (5, 16, 16), (2, 3, 3), (2, 65, 34):
        run(session, expected, picture(*size))
    assert not +costs


@pytest.mark.parametrize("on_device", [False, True])
def test_a_growing_cache(gpu, monkeypatch, on_device):
    session, expected = InferenceSession(decoder(), ops=gpu, strict=True), oracle(decoder())
    past = np.zeros((1, 2, 0, 8), np.float32)
    for length in range(70):
        if length == 4:
            costs = watch(monkeypatch)
        feeds = {"token": np.int64([[length % 50]]), "past": past}
        results = session.run_tensors(None, feeds) if on_device else session.run(None, feeds)
        assert_close([np.asarray(y) for y in results], expected.run(None, feeds | {"past": np.asarray(past)}), 1e-4)
        past = results[1]
    assert not +costs


def test_a_count_that_depends_on_the_data(gpu, monkeypatch):
    session, expected = InferenceSession(detector(), ops=gpu), oracle(detector())
    pictures = [{"x": random(1, 3, 32, 32, seed=seed) * (0.5 + seed / 8)} for seed in range(16)]
    for feeds in {"x": np.zeros((1, 3, 32, 32), np.float32)}, *pictures[:3]:
        run(session, expected, feeds)
    costs = watch(monkeypatch)
    counts = {len(run(session, expected, feeds)[0]) for feeds in pictures[3:]}
    assert len(counts) > 5 and not +costs


def test_a_length_that_an_input_gives(gpu, monkeypatch):
    model = parse("""g (int64 n, float[1] x) => (float[?] y) <int64 zero = {0}, int64 one = {1}> {
        places = Range(zero, n, one)  odd = Add(places, places)  real = Cast<to = 1>(odd)  y = Mul(real, x) }""")
    session, expected = InferenceSession(model, ops=gpu), oracle(model)
    run(session, expected, {"n": np.array(5), "x": random(1)})
    costs = watch(monkeypatch)
    for length in 2, 3, 64, 1001:
        run(session, expected, {"n": np.array(length), "x": random(1)})
    assert not +costs


def test_positions_beyond_32_bits_leave_the_shaders(gpu):
    model = parse("""g (float[N] x) => (int64[?] y) <int64 zero = {0}, int64 one = {1}, int64 big = {100000000}> {
        n = Size(x)  places = Range(zero, n, one)  y = Mul(places, big) }""")
    assert_like_onnxruntime(gpu, model, *({"x": random(length)} for length in (5, 22, 23, 300, 6)))


def test_positions_beyond_their_table_are_refused_at_any_size(gpu):
    model = parse("""g (float[N] x) => (float[?] y) <int64 zero = {0}, int64 one = {1}, float[4] table = {1, 2, 3, 4}> {
        n = Size(x)  places = Range(zero, n, one)  y = Gather(table, places) }""")
    session = InferenceSession(model, ops=gpu)
    assert session.run(None, {"x": random(3)})[0].tolist() == [1, 2, 3]
    with pytest.raises(InputError, match="out of range"):
        session.run(None, {"x": random(6)})


def test_what_only_the_host_can_make_of_a_size_is_still_folded(gpu):
    model = parse("""g (float[N] x) => (float[?] y) <int64[1] first = {0}, float[1] seven = {7}> {
        size = Shape(x)  zeros = ConstantOfShape(size)
        mask = ScatterElements(zeros, first, seven)  y = Add(x, mask) }""")
    assert_like_onnxruntime(gpu, model, {"x": random(5)}, {"x": random(9)}, strict=True)


def test_a_parameter_that_pins_its_plan_does_not_plan_the_rest_again(gpu):
    model = parse("""g (float[1, 1, 6, 6] x, float[8] roi) => (float[1, 1, 4, 4] y) <int64[4] sizes = {1, 1, 4, 4}> {
        crop = Resize<mode = "linear", coordinate_transformation_mode = "tf_crop_and_resize">(x, roi, "", sizes)
        y = Relu(crop) }""")
    session, expected, traces = InferenceSession(model, ops=gpu), oracle(model), []
    for start in 0.1, 0.2, 0.3, 0.4:
        run(session, expected, {"x": random(1, 1, 6, 6), "roi": np.float32([0, 0, start, start, 1, 1, 0.9, 0.8])})
        traces.append(sum(runner.traces for runner in session._runners._items.values()))
    assert len(set(traces)) == 1


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_after_prepare_no_kind_of_feed_plans(gpu, monkeypatch, precision):
    ops = GPUPixelOps(precision=precision, pool=gpu.pool)
    session, pixels = InferenceSession(convolutions(), ops=ops), np.uint8(255 * abs(random(10, 12, 3)))
    x = np.float32(pixels.transpose(2, 0, 1)[None] / 255)
    eager = ops.relu(ops.conv(x, np.eye(3, dtype=np.float32).reshape(3, 3, 1, 1)))
    feeds = [x, ops.tensor(x), to_tensor(ops, pixels), eager]
    ops.finish()
    session.prepare({"x": x.shape})
    costs, (want,) = watch(monkeypatch), oracle(convolutions()).run(None, {"x": x})
    for feed in feeds:
        for got in session.run(None, {"x": feed})[0], session.run_tensors(None, {"x": feed})[0].numpy():
            assert_close(got, want, 1e-4 if precision == "fp32" else 2e-2)
    assert not +costs


def test_a_slice_whose_ends_cross_is_empty(gpu):
    model = parse("""
        g (float[n] x) => (float[?] y) <int64[1] start = {4}, int64[1] end = {-3}> {
            a = Neg(x)  y = Slice(a, start, end) }
    """)
    session = InferenceSession(model, ops=gpu)
    for size in 12, 8, 7, 6, 5, 2, 20:
        np.testing.assert_array_equal(session.run(None, {"x": random(size)})[0], -random(size)[4:-3], strict=True)
