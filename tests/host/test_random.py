from functools import partial

import numpy as np
import pytest
from onnx import helper

import pixelops
from tests.host.oracle import f32, model_of

SAMPLES = 40_000
LIKE = np.full((1, SAMPLES), 0.3, np.float32)
DRAWS = {  # the call, and the mean and deviation of what it gives
    "RandomNormal": (lambda ops: partial(ops.random_normal, shape=[1, SAMPLES], mean=2, scale=3), 2, 3),
    "RandomNormalLike": (lambda ops: partial(ops.random_normal_like, LIKE), 0, 1),
    "RandomUniform": (lambda ops: partial(ops.random_uniform, shape=[1, SAMPLES], low=-1, high=5), 2, 3**0.5),
    "RandomUniformLike": (lambda ops: partial(ops.random_uniform_like, LIKE), 0.5, 12**-0.5),
    "Bernoulli": (lambda ops: partial(ops.bernoulli, LIKE), 0.3, 0.21**0.5),
    "Multinomial": (
        lambda ops: partial(ops.multinomial, f32([[500, -np.inf, 500 + np.log(3)]]), sample_size=SAMPLES),
        1.5,
        0.75**0.5,
    ),
}


@pytest.mark.parametrize("op_type", DRAWS)
def test_distribution_and_seed(cpu, op_type):
    bind, mean, deviation = DRAWS[op_type]
    draw = bind(cpu)
    values = draw(seed=1.5).numpy()
    assert (values.shape, values.dtype) == (LIKE.shape, np.int32 if op_type == "Multinomial" else np.float32)
    assert (values.mean(), values.std()) == pytest.approx((mean, deviation), abs=4 * deviation / SAMPLES**0.5)
    assert np.array_equal(values, draw(seed=1.5))
    assert not np.array_equal(values, draw(seed=1.0))
    assert not np.array_equal(draw(), draw())


def test_uniform_halves_stay_below_the_top(cpu):
    assert cpu.random_uniform(shape=[SAMPLES], dtype=np.float16, seed=0).numpy().max() < 1


def test_a_seeded_model_advances_between_runs_and_repeats_between_sessions(ops):
    feeds = {"x": np.zeros(8, np.float32)}
    nodes = [
        helper.make_node("RandomNormal", [], ["noise"], shape=[8], seed=7.0),
        helper.make_node("Add", ["x", "noise"], ["y"]),
    ]
    sessions = [pixelops.InferenceSession(model_of(nodes, feeds, ["y"]), ops=ops) for _ in range(2)]
    first, second = ([session.run(None, feeds)[0] for _ in range(3)] for session in sessions)
    np.testing.assert_array_equal(first, second)
    assert len(np.unique(first, axis=0)) == 3
