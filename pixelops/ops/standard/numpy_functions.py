"""NumPy forms of elementwise functions that NumPy lacks, or that need more than a line to be fast."""

from __future__ import annotations

import math

import numpy as np

# A minimax fit of atanh(erf(x)) / x in x * x on |x| <= 4, highest power first. glsl/functions/erf.glsl uses it too.
ERF_FIT = (1.40270892e-07, -5.63641765e-06, 8.74143406e-05, -0.000619119997, -0.000192686241, 0.10276947, 1.12837923)
ERF_SERIES_TERMS = 110  # enough for float64 up to 6, beyond which erf rounds to 1


def erf(x: np.ndarray) -> np.ndarray:
    if x.dtype == np.float64:
        return erf_by_series(x)
    x = np.clip(x, -4.5, 4.5)  # by then the result is exactly 1, which Gelu relies on
    square = x * x
    total = square * ERF_FIT[0]
    for coefficient in ERF_FIT[1:-1]:
        total += coefficient
        total *= square
    total += ERF_FIT[-1]
    total *= x
    return np.tanh(total)


def erf_by_series(x: np.ndarray) -> np.ndarray:
    """The series whose terms are all positive, so that nothing cancels."""
    total, ratio = np.ones_like(x), 2 * x * x
    for term in range(ERF_SERIES_TERMS, 0, -1):
        total = 1 + total * ratio / (2 * term + 1)
    return np.where(np.abs(x) > 6, np.sign(x), np.clip(2 / math.sqrt(math.pi) * x * np.exp(-x * x) * total, -1, 1))


def relu(x: np.ndarray) -> np.ndarray:
    """With a single number as the bound, `clip` is three times as fast as `maximum`."""
    return x.clip(0, np.inf) if x.dtype.kind == "f" else np.maximum(x, 0)


def sigmoid(x: np.ndarray) -> np.ndarray:
    y = np.asarray(-x)
    np.exp(y, out=y)
    y += 1
    return np.divide(1, y, out=y)


def softplus(x: np.ndarray) -> np.ndarray:
    return relu(x) + np.log1p(np.exp(-np.abs(x)))


def leaky(x: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """`np.where` branches on every element, which is several times slower than a maximum."""
    if x.dtype.kind == "f" and np.all((slope > 0) & (slope <= 1)):
        scaled = np.asarray(x * slope)
        return np.maximum(x, scaled, out=scaled)
    if np.all(np.isfinite(slope)):
        y = np.minimum(x, 0) * slope
        y += relu(x)
        return y
    return np.where(x < 0, x * slope, x)


def shrink(x: np.ndarray, bias: np.ndarray, lambd: np.ndarray) -> np.ndarray:
    return np.where(x < -lambd, x + bias, np.where(x > lambd, x - bias, 0))


def clip(x: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """A NaN bound is no bound, as in onnxruntime."""
    if x.dtype.kind == "f" and (low.ndim or high.ndim or not float(low) <= float(high)):
        low, high = np.fmax(low, -np.inf, dtype=x.dtype), np.fmin(high, np.inf, dtype=x.dtype)
    return x.clip(low, high)


def elu(x: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    return relu(x) + alpha * np.expm1(x.clip(-np.inf, 0))


def divide(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Integers round toward zero."""
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def power(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """A whole power of an integer wraps; a negative one is the fraction rounded toward zero."""
    if a.dtype.kind == "f" or b.dtype.kind == "f":
        return np.power(a, b)
    whole = np.power(a.astype(np.uint64), np.abs(b).astype(np.uint64)).astype(a.dtype)
    return np.where((b < 0) & (np.abs(a) != 1), 0, whole)
