"""The elementwise table: each row's NumPy and GLSL forms against each other, and against outside answers."""

import itertools
import math
import re
from importlib import resources

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from pixelops.ops.standard.elementwise_methods import ROWS
from pixelops.support.errors import InputError
from tests.host.oracle import onnxruntime_session
from tests.ops.graph import INF, NAN, Graph, agree, assert_close, f32, i32

EDGES = [0, 1e-30, 1e-10, 1e-4, 0.1, 0.5, 0.999, 0.99999994, 1, 1.0000001, 1.001, 1.5, 2, 2.5, 3, math.pi, 7, 20]
EDGES += [80, 200, 1e4, 8388609, 1e10, 1e18, 1e30, 3e38, INF]
FLOATS = f32([NAN, *EDGES, *(-value for value in EDGES[1:])])
INTEGERS = i32([0, 1, -1, 2, -2, 3, -3, 7, -7, 8, 31, 32, 100, 255, 2**24 + 1, -(2**24) - 1, 2**31 - 1, -(2**31)])

# Operators with a method of their own: the number of inputs, the kinds that they take, and attributes.
METHODS = [
    *((name, 2, "fiu", {}) for name in ("max", "min", "mod", "pow", "prelu")),
    *(("bit_shift", 2, "iu", {"direction": direction}) for direction in ("LEFT", "RIGHT")),
    *(("gelu", 1, "f", {"approximate": form}) for form in ("none", "tanh")),
    ("shrink", 1, "f", {"bias": 0.25, "lambd": 1.5}),
    ("celu", 1, "f", {"alpha": -2.0}),
    ("leaky_relu", 1, "f", {"alpha": 3.0}),
    ("isinf", 1, "f", {"detect_negative": 0}),
]
TABLE = [(name, row.arity, row.takes, {}) for name, row in ROWS.items()] + METHODS
DTYPES = [np.dtype(name) for name in ("float32", "int32", "int8", "uint8", "bool")]
FORMS = [
    pytest.param(name, arity, dtype, attributes, id=f"{name}-{dtype}")
    for (name, arity, takes, attributes), dtype in itertools.product(TABLE, DTYPES)
    if dtype.kind in takes
]


def operands(arity, dtype):
    """Every combination of the special values, and ordinary values of many sizes."""
    rng = np.random.default_rng(0)
    special = np.meshgrid(*[FLOATS if dtype.kind == "f" else INTEGERS] * arity)
    ordinary = rng.standard_normal((arity, 4000)) * 10 ** rng.uniform(-3, 2, (arity, 4000))
    return [
        np.concatenate([a.ravel(), b.astype(a.dtype)]).astype(dtype) for a, b in zip(special, ordinary, strict=True)
    ]


@pytest.mark.parametrize(("name", "arity", "dtype", "attributes"), FORMS)
def test_glsl_form_matches_numpy_form(cpu, gpu, name, arity, dtype, attributes):
    inputs, before = operands(arity, dtype), gpu.draws
    actual, expected = (getattr(ops, name)(*inputs, **attributes).numpy() for ops in (gpu, cpu))
    assert gpu.draws > before
    cancels = name in ("gelu", "hard_sigmoid", "hard_swish")
    assert_close(actual, expected, rtol=3e-5, atol=5e-7 if cancels else 1e-37)


@pytest.mark.parametrize("name", [name for name, row in ROWS.items() if not row.domain])
def test_row_means_what_onnx_says(cpu, name):
    row, g = ROWS[name], Graph(opset=29 if name in ("expm1", "log1p", "swish") else 21)
    dtype = next(dtype for dtype in DTYPES if dtype.kind in row.takes)
    inputs = [g.feed((g.random(3, 41) * 3).astype(dtype)) for _ in range(row.arity)]
    attributes = {key: type(default)(0.7) for key, default in row.defaults.items()}
    model = g.done(*(g.op(row.formula.name, *inputs, **given) for given in ({}, attributes)))
    with np.errstate(all="ignore"):
        agree(cpu, *model, oracle=ReferenceEvaluator if g.opset == 29 else onnxruntime_session)


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 5e-7), (np.float64, 1e-14)])
def test_erf_keeps_its_digits(cpu, dtype, rtol):
    x = np.concatenate([np.linspace(-7, 7, 2001), [1e-20, INF, NAN]]).astype(dtype)
    assert_close(cpu.erf(x), np.array([math.erf(value) for value in x], dtype), rtol=rtol, atol=0)
    assert_close(cpu.gelu(np.array([-1e30, -20, 1e30], dtype)), np.array([0, 0, 1e30], dtype), rtol=0, atol=0)


def test_division_is_rounded_to_nearest(ops):
    whole = np.arange(1, 300, dtype=np.float32)
    a, b = np.random.default_rng(0).standard_normal((2, 299, 299), np.float32)
    for dividend, divisor in (np.outer(whole, whole), whole), (a, b):
        assert_close(ops.div(dividend, divisor), dividend / divisor, rtol=0, atol=0)


def test_remainder_is_exact(ops):
    rng = np.random.default_rng(0)
    a, b = f32(rng.uniform(-1, 1, (2, 100_000)) * 10 ** rng.uniform(-20, 38, (2, 100_000)))
    assert_close(ops.fmod(a, b), np.fmod(a, b), rtol=0, atol=0)


def test_functions_have_no_loops():
    """A fused draw may inline a function dozens of times, and Mesa takes minutes to compile that many loops."""
    files = list((resources.files("pixelops.glsl") / "functions").iterdir())
    assert files
    assert not [file.name for file in files if re.search(r"\b(for|while) \(", file.read_text())]


def test_whole_roots_and_powers_are_exact(ops):
    whole = np.arange(-200, 200, dtype=np.float32)
    assert_close(ops.sqrt(whole * whole), np.abs(whole), rtol=0, atol=0)
    assert_close(ops.pow(whole, f32(3)), whole * whole * whole, rtol=0, atol=0)
    assert_close(ops.pow(f32(2), np.arange(-30, 31)), f32(2.0 ** np.arange(-30, 31)), rtol=0, atol=0)


@pytest.mark.parametrize("bounds", [(-1, 2), (2, -1), (None, 0.5), (0.5, None), (-INF, INF), (NAN, NAN)], ids=str)
def test_clip(ops, bounds):
    g = Graph()
    y = g.op("Clip", g.feed(FLOATS), *("" if bound is None else g.feed(f32(bound)) for bound in bounds))
    agree(ops, *g.done(y), rtol=0, atol=0)


def test_python_numbers_take_the_other_dtype(ops):
    assert_close(ops.add(np.float16([1, 2]), 0.5), np.float16([1.5, 2.5]))
    assert_close(ops.sub(10, np.uint8([1, 2])), np.uint8([9, 8]))
    assert_close(ops.mul(np.float64([1]), 0.1), np.float64([0.1]), rtol=0, atol=0)
    assert_close(ops.where(np.array([True, False]), 1, 2.5), f32([1, 2.5]))
    with pytest.raises(InputError, match="does not fit int32"):
        ops.mul(i32([4]), 0.5)


def test_methods_that_onnx_lacks(ops):
    g = Graph()
    x, w, b = g.random(2, 3, 5) * 8, g.random(5, 3), g.random(3)
    assert_close(ops.relu6(x), np.clip(x, 0, 6))
    assert_close(ops.square(x), x * x)
    assert_close(ops.copy(x), x)
    assert_close(ops.fmod(x, 3), np.fmod(x, 3))
    assert_close(ops.scalar_mad(x, scale=2, bias=-1), 2 * x - 1)
    assert_close(ops.scale_bias(x, b, b * 2), x * b[:, None] + 2 * b[:, None])
    assert_close(ops.dense(x, w, b), x @ w + b)
    assert_close(ops.matmul2d(w, x[0], transpose_a=True, transpose_b=True), w.T @ x[0].T)
    mean, variance = ops.global_average_variance_pool(x)
    assert_close(mean, x.mean(2, keepdims=True))
    assert_close(variance, x.var(2, keepdims=True))
    scores = np.exp(x @ w / math.sqrt(5))
    assert_close(ops.single_head_attention(x, w.T, x[0]), scores / scores.sum(2, keepdims=True) @ x[0])
