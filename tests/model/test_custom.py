"""Operators that users register."""

import itertools

import numpy as np
import pytest

from pixelops import FallbackError, InferenceSession, InputError, ModelError, PixelOpsError, register_operator
from pixelops.ops.custom import CUSTOM_OPERATORS
from tests.model.support import assert_close, parse, random

X = random(2, 5)
SNAKE_GLSL = "{0} + sin({alpha} * {0}) * sin({alpha} * {0}) / {alpha}"
SNAKE_FUNCTIONS = """
    const int POWER = 2;
    vec4 wave(vec4 x) { return px_sine(x, 0); }  // not the last: float other(float x) {
    vec4 snake(const vec4 x, float alpha) {
        vec4 y = vec4(1.0 / alpha);
        for (int i = 0; i < POWER; ++i) {
            if (i < 0) { y = x; } else if (alpha != 0.0) { y *= wave(alpha * x); }
        }
        return x + y;
    }"""


def snake(x, alpha=1.0):
    return x + np.sin(alpha * x) ** 2 / alpha


def model_of(nodes, outputs="float[2,5] y"):
    return parse(f"g (float[2,5] x) => ({outputs}) {{ {nodes} }}", acme=1)


@pytest.fixture(autouse=True)
def _forget():
    yield
    CUSTOM_OPERATORS.clear()


@pytest.mark.parametrize("glsl", [None, SNAKE_GLSL, SNAKE_FUNCTIONS])
def test_in_a_model_and_alone(ops, glsl):
    layer = register_operator("acme", "Snake", snake, glsl=glsl)
    session = InferenceSession(model_of("t = acme.Snake <alpha = 2.0> (x) y = acme.Snake(t)"), ops=ops)
    for x in (X, -X):
        assert_close(session.run(None, {"x": x}), [snake(snake(x, 2.0))])
    assert_close(layer(ops, X, alpha=3).numpy(), snake(X, 3))


def test_only_glsl_satisfies_strict(gpu):
    model, before = model_of("y = acme.Snake(x)"), gpu.draws
    register_operator("acme", "Snake", snake, glsl=SNAKE_GLSL)
    assert_close(InferenceSession(model, ops=gpu, strict=True).run(None, {"x": X}), [snake(X)])
    assert gpu.draws > before
    register_operator("acme", "Snake", snake)
    with pytest.raises(FallbackError, match=r"acme\.Snake"):
        InferenceSession(model, ops=gpu, strict=True).run(None, {"x": X})


def test_functions_of_one_name_share_a_draw(gpu):
    source = "const float a = {}; vec4 f(vec4 x, vec4 y) {{ return x * a + y.rgba; }}"
    register_operator("acme", "Twice", lambda x, y: 2 * x + y, glsl=source.format(2.0))
    register_operator("acme", "Thrice", lambda x, y: 3 * x + y, glsl=source.format(3.0))
    session = InferenceSession(model_of("t = acme.Twice(x, x) y = acme.Thrice(t, x)"), ops=gpu, strict=True)
    before = gpu.draws
    assert_close(session.run(None, {"x": X}), [10 * X])
    assert gpu.draws == before + 1


def test_an_attribute_that_the_glsl_leaves_out_is_still_honoured(ops):
    layer = register_operator("acme", "Snake", snake, glsl="{0} + sin({0}) * sin({0})")
    assert_close(layer(ops, X, alpha=2.0).numpy(), snake(X, 2.0))


def test_several_outputs_and_a_shape_that_depends_on_the_data(ops):
    register_operator("acme", "Partition", lambda x, side: (x[x > 0], np.array(len(side))))
    model = model_of('y, n = acme.Partition <side = "left"> (x)', "float[?] y, int64 n")
    session = InferenceSession(model, ops=ops)
    for x in (X, np.abs(X)):
        assert_close(session.run(None, {"x": x}), [x[x > 0], np.array(4)])


def test_a_function_with_state_is_called_once_a_run(ops):
    ticks = itertools.count()
    register_operator("acme", "Clock", lambda: np.float32(next(ticks)))
    session = InferenceSession(model_of("t = acme.Clock() y = Add(x, t)"), ops=ops)
    assert_close([session.run(None, {"x": X})[0] for _ in range(3)], [X, X + 1, X + 2])


def test_glsl_that_does_not_compile_spoils_nothing(gpu):
    register_operator("acme", "Snake", snake, glsl="sine({0})")
    with pytest.raises(PixelOpsError, match="sine"):
        InferenceSession(model_of("y = acme.Snake(x)"), ops=gpu).run(None, {"x": X})
    assert_close(gpu.neg(X).numpy(), -X)


def test_a_reused_buffer_does_not_change_earlier_results(cpu):
    buffer = np.empty_like(X)
    layer = register_operator("acme", "Negate", lambda x: np.negative(x, out=buffer))
    first, _ = layer(cpu, X), layer(cpu, 2 * X)
    assert_close(first.numpy(), -X)


def test_errors(cpu):
    register_operator("acme", "Snake", snake)
    with pytest.raises(ModelError, match="beta"):
        InferenceSession(model_of("y = acme.Snake <beta = 2.0> (x)"), ops=cpu)
    register_operator("acme", "Snake", lambda x: x[9])
    with pytest.raises(InputError, match=r"Node 'y' \(acme.Snake\).*float32\[2, 5\].*IndexError"):
        InferenceSession(model_of("y = acme.Snake(x)"), ops=cpu).run(None, {"x": X})
    for glsl in ("{0", "{}", "{0.x}", "float f(vec4 x) { return x.x; }", "vec4 f(mat4 x) { return x[0]; }"):
        with pytest.raises(InputError, match="GLSL of 'Snake'"):
            register_operator("acme", "Snake", snake, glsl=glsl)
