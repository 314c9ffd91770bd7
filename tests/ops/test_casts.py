import itertools

import ml_dtypes
import numpy as np
import pytest

from tests.ops.graph import INF, NAN, Graph, agree, assert_close, f32, i64

IN_SHADERS = [np.dtype(name) for name in ("float32", "float16", "int32", "int16", "uint16", "int8", "uint8", "bool")]


@pytest.mark.parametrize(("source", "to"), list(itertools.permutations(IN_SHADERS, 2)), ids=str)
def test_cast_matches_numpy(ops, source, to):
    if source.kind == "f":
        x = np.array([0, 0.4, 1, 2.9, 127.5, *([] if to.kind == "u" else [-0.4, -1, -100.9])], source)
    else:
        x = i64([0, 1, -1, 2, 127, 128, -129, 256, 2049, 40000, 70000, 2**24 + 1, -(2**31)]).astype(source)
    with np.errstate(over="ignore"):
        assert_close(ops.cast(x, to=to), x.astype(to), rtol=0, atol=0)


def test_cast_to_float16_rounds_around_every_tie(ops):
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (halves + np.append(halves[1:], np.float32(65536))) / 2
    x = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, INF), f32([1e30, INF, NAN])])
    x = np.stack([x, -x])
    with np.errstate(over="ignore"):
        assert_close(ops.cast(ops.cast(x, to=np.float16), to=1), f32(x.astype(np.float16)), rtol=0, atol=0)


def test_cast_does_not_narrow_what_outgrows_int32(ops):
    assert_close(ops.cast(f32([3e9, -1e15]), to=np.int64), f32([3e9, -1e15]).astype(np.int64))
    assert_close(ops.cast(np.int32([-1, 5]), to=np.uint32), np.uint32([2**32 - 1, 5]))
    assert_close(ops.cast(i64([2**40 + 3]), to=np.int32), np.int32([3]))


@pytest.mark.parametrize(
    ("x", "to"),
    [
        (f32([0.1, 100, -2.5e-7, 1e20, NAN, INF, -INF]), 8),
        (i64([0, -5, 2**62 + 1]), 8),
        (np.array([True, False]), 8),
        (np.array(["3.14", "1E8", "-INF", "nan", "+inf"], object), 1),
        (np.array(["-7", "4611686018427387905"], object), 7),
    ],
)
def test_strings(ops, x, to):
    g = Graph()
    agree(ops, *g.done(g.op("Cast", g.feed(x), to=to)), strict=False)


def test_float8_saturates_unless_told_not_to(ops):
    x, to = f32([1000, -INF, 0.3]), ml_dtypes.float8_e4m3fn
    assert_close(f32(ops.cast(x, to=to).numpy()), f32([448, -448, 0.3125]))
    assert_close(f32(ops.cast(x, to=to, saturate=0).numpy()), f32([NAN, NAN, 0.3125]))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
@pytest.mark.parametrize(("shape", "block_size"), [((), 0), ((7,), 0), ((3, 3, 5), 3)])
def test_quantization(ops, dtype, shape, block_size):
    g = Graph(opset=21)
    scale, zero = g.random(*shape, low=0.002, high=0.01), g.rng.integers(0, 100, shape).astype(dtype)
    steps = g.op("QuantizeLinear", g.x(3, 7, 5), scale, zero, block_size=block_size)
    agree(ops, *g.done(steps, g.op("DequantizeLinear", steps, scale, zero, block_size=block_size)), rtol=0, atol=0)


def test_quantization_rounds_ties_as_exact_division_does(ops):
    x, scale = f32(np.arange(256) / 255), f32(2 / 255)
    assert_close(ops.quantize_linear(x, scale), np.rint(x / scale).astype(np.uint8))
