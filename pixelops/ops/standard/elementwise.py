"""Operators that work element by element. Most are one row: the ONNX type, then the NumPy and GLSL forms."""

from __future__ import annotations

import functools
import math
from typing import Any, Literal

import ml_dtypes
import numpy as np

from pixelops.ops.core.arguments import BOOL, Flag, broadcast, check_kind, working_dtype
from pixelops.ops.core.primitives import Formula
from pixelops.ops.core.registry import OWN, as_tensor, operator
from pixelops.ops.standard import numpy_functions as special
from pixelops.ops.standard.casts import Casts
from pixelops.ops.standard.elementwise_methods import ROWS, Row, alike, number_like
from pixelops.support.tensor import Tensor, constant, is_float


def both(glsl: str) -> tuple[str, str]:
    """One GLSL form for floats and integers."""
    return glsl, glsl


def comparison(op_type: str, numpy: np.ufunc, function: str, takes: str = "fiu") -> Row:
    return Row(op_type, numpy, *both(function + "({0}, {1})"), exact=True, takes=takes, gives=BOOL)


# Operators that choose between forms, or whose operands differ in type or number, have methods below.
MAX = Formula("Max", np.maximum, *both("px_max({0}, {1})"), exact=True)
MIN = Formula("Min", np.minimum, *both("px_min({0}, {1})"), exact=True)
CLIP = Formula("Clip", special.clip, "px_clip({0}, {1}, {2})", "min(max({0}, {1}), {2})", exact=True)
PRELU = Formula("PRelu", special.leaky, *both("px_leaky({0}, {1})"))
WHERE = Formula("Where", np.where, *both("px_select({0}, {1}, {2})"), exact=True)
POW = Formula("Pow", special.power, *both("px_pow({0}, {1})"))
INTEGER_TO_FLOAT_POW = Formula("Pow", lambda a, b: np.power(a.astype(np.float64), b))
MOD = Formula("Mod", np.mod, *both("px_mod({0}, {1})"), exact=True)
SHRINK = Formula("Shrink", special.shrink, "px_shrink({0}, {1}, {2})")
SHIFTS = {
    "LEFT": Formula("BitShift", np.left_shift, None, "px_shift_left({0}, {1})"),
    "RIGHT": Formula("BitShift", np.right_shift, None, "px_shift_right({0}, {1})", exact=True),
}
GELUS = {
    "none": Formula(
        "Gelu",
        lambda x: 0.5 * x * (1 + special.erf(x * math.sqrt(0.5))),
        "0.5 * {0} * (1.0 + px_erf({0} * 0.70710678))",
    ),
    "tanh": Formula(
        "Gelu",
        lambda x: x * special.sigmoid(math.sqrt(8 / math.pi) * x * (1 + 0.044715 * x * x)),
        "{0} * px_sigmoid(1.59576912 * {0} * (1.0 + 0.044715 * {0} * {0}))",
    ),
}


class Elementwise(Casts):
    # Arithmetic
    add = Row("Add", np.add, *both("{0} + {1}"))
    sub = Row("Sub", np.subtract, *both("{0} - {1}"))
    mul = Row("Mul", np.multiply, *both("{0} * {1}"))
    div = Row("Div", special.divide, *both("px_div({0}, {1})"))
    fmod = Row("FMod", np.fmod, *both("px_fmod({0}, {1})"), exact=True, domain=OWN)
    neg = Row("Neg", np.negative, *both("-{0}"))
    abs = Row("Abs", np.abs, *both("abs({0})"))
    sign = Row("Sign", np.sign, "px_keep_nan({0}, sign({0}))", "sign({0})", exact=True)
    square = Row("Square", np.square, *both("{0} * {0}"), domain=OWN)
    reciprocal = Row("Reciprocal", np.reciprocal, "1.0 / {0}")
    scalar_mad = Row("ScalarMad", lambda x, s, b: x * s + b, "{0} * {1} + {2}", domain=OWN, scale=1.0, bias=0.0)
    floor = Row("Floor", np.floor, "floor({0})")
    ceil = Row("Ceil", np.ceil, "ceil({0})")
    round = Row("Round", np.rint, "roundEven({0})")

    # Functions
    sqrt = Row("Sqrt", np.sqrt, "px_sqrt({0})")
    exp = Row("Exp", np.exp, "exp({0})")
    expm1 = Row("Expm1", np.expm1, "px_expm1({0})")
    log = Row("Log", np.log, "px_log({0})")
    log1p = Row("Log1p", np.log1p, "px_log1p({0})")
    erf = Row("Erf", special.erf, "px_erf({0})")
    sin = Row("Sin", np.sin, "px_sine({0}, 0)")
    cos = Row("Cos", np.cos, "px_sine({0}, 1)")
    tan = Row("Tan", np.tan, "px_sine({0}, 0) / px_sine({0}, 1)")
    asin = Row("Asin", np.arcsin, "px_atan({0} / px_sqrt((1.0 - {0}) * (1.0 + {0})))")
    acos = Row("Acos", np.arccos, "2.0 * px_atan(px_sqrt(1.0 - {0}) / px_sqrt(1.0 + {0}))")
    atan = Row("Atan", np.arctan, "px_atan({0})")
    sinh = Row("Sinh", np.sinh, "px_sinh({0})")
    cosh = Row("Cosh", np.cosh, "px_cosh({0})")
    tanh = Row("Tanh", np.tanh, "px_tanh({0})")
    asinh = Row("Asinh", np.arcsinh, "px_asinh({0})")
    acosh = Row("Acosh", np.arccosh, "px_acosh({0})")
    atanh = Row("Atanh", np.arctanh, "0.5 * (px_log1p({0}) - px_log1p(-{0}))")

    # Activations
    relu = Row("Relu", special.relu, "px_relu({0})", "max({0}, 0)", exact=True)
    relu6 = Row("Relu6", lambda x: np.clip(x, 0, 6), "px_clip({0}, vec4(0.0), vec4(6.0))", domain=OWN)
    leaky_relu = Row("LeakyRelu", special.leaky, "px_leaky({0}, {1})", alpha=0.01)
    thresholded_relu = Row(
        "ThresholdedRelu",
        lambda x, alpha: np.where(x > alpha, x, 0),
        "mix(vec4(0.0), {0}, greaterThan({0}, {1}))",
        alpha=1.0,
    )
    elu = Row("Elu", special.elu, "px_elu({0}, {1})", alpha=1.0)
    celu = Row(
        "Celu",
        lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x / alpha)),
        "mix({1} * px_expm1({0} / {1}), {0}, greaterThan({0}, vec4(0.0)))",
        alpha=1.0,
    )
    selu = Row(
        "Selu",
        lambda x, alpha, gamma: gamma * special.elu(x, alpha),
        "{2} * px_elu({0}, {1})",
        alpha=1.67326319217681884765625,
        gamma=1.05070102214813232421875,
    )
    sigmoid = Row("Sigmoid", special.sigmoid, "px_sigmoid({0})")
    hard_sigmoid = Row(
        "HardSigmoid",
        lambda x, alpha, beta: np.clip(x * alpha + beta, 0, 1),
        "px_clip({0} * {1} + {2}, vec4(0.0), vec4(1.0))",
        alpha=0.2,
        beta=0.5,
    )
    hard_swish = Row("HardSwish", lambda x: x * np.clip(x / 6 + 0.5, 0, 1), "{0} * clamp({0} / 6.0 + 0.5, 0.0, 1.0)")
    swish = Row("Swish", lambda x, alpha: x * special.sigmoid(x * alpha), "{0} * px_sigmoid({0} * {1})", alpha=1.0)
    softplus = Row("Softplus", special.softplus, "px_softplus({0})")
    softsign = Row("Softsign", lambda x: x / (1 + np.abs(x)), "px_div({0}, 1.0 + abs({0}))")
    mish = Row("Mish", lambda x: x * np.tanh(special.softplus(x)), "{0} * px_tanh(px_softplus({0}))")

    # Tests and logic
    equal = comparison("Equal", np.equal, "equal", takes="fiubO")
    greater = comparison("Greater", np.greater, "greaterThan")
    greater_or_equal = comparison("GreaterOrEqual", np.greater_equal, "greaterThanEqual")
    less = comparison("Less", np.less, "lessThan")
    less_or_equal = comparison("LessOrEqual", np.less_equal, "lessThanEqual")
    isnan = Row("IsNaN", np.isnan, "isnan({0})", gives=BOOL)
    isinf = Row(
        "IsInf",
        lambda x, negative, positive: np.isinf(x) & (np.where(x < 0, negative, positive) != 0),
        "ivec4(isinf({0})) & ivec4(bvec4(mix({2}, {1}, lessThan({0}, vec4(0.0)))))",
        gives=BOOL,
        detect_negative=1,
        detect_positive=1,
    )
    and_ = Row("And", np.logical_and, None, "{0} & {1}", takes="b")
    or_ = Row("Or", np.logical_or, None, "{0} | {1}", takes="b")
    xor = Row("Xor", np.logical_xor, None, "{0} ^ {1}", takes="b")
    not_ = Row("Not", np.logical_not, None, "int(ONE) - {0}", takes="b")  # or `!(a < b)` becomes `a >= b`
    bitwise_and = Row("BitwiseAnd", np.bitwise_and, None, "{0} & {1}", exact=True)
    bitwise_or = Row("BitwiseOr", np.bitwise_or, None, "{0} | {1}", exact=True)
    bitwise_xor = Row("BitwiseXor", np.bitwise_xor, None, "{0} ^ {1}", exact=True)
    bitwise_not = Row("BitwiseNot", np.invert, None, "~{0}")

    def _apply(self, formula: Formula, *values: Any, takes: str = "fiu") -> Tensor:
        """Check operands of one dtype, which is also the result's, and map them."""
        operands = alike(formula.name, values)
        check_kind(formula.name, operands[0].dtype, takes)
        return self._map(formula, operands, operands[0].dtype)

    @operator("Max", raw=True)
    def max(self, *data: Any) -> Tensor:
        return functools.reduce(functools.partial(self._apply, MAX), alike("Max", data))

    @operator("Min", raw=True)
    def min(self, *data: Any) -> Tensor:
        return functools.reduce(functools.partial(self._apply, MIN), alike("Min", data))

    @operator("Sum", raw=True)
    def sum(self, *data: Any) -> Tensor:
        return functools.reduce(self.add, alike("Sum", data))

    @operator("Mean", raw=True)
    def mean(self, *data: Any) -> Tensor:
        operands = alike("Mean", data)
        return self._cast(self.div(self.sum(*map(self._widen, operands)), len(data)), operands[0].dtype)

    @operator("Clip", raw=True)
    def clip(self, input: Any, min: Any = None, max: Any = None) -> Tensor:
        x = as_tensor(input)
        if (min is None or max is None) and is_float(x.dtype):  # ONNX's default bounds are finite
            largest = ml_dtypes.finfo(x.dtype).max
            min = constant(-largest, x.dtype) if min is None else min
            max = constant(largest, x.dtype) if max is None else max
        x, *given = alike("Clip", [x, *(bound for bound in (min, max) if bound is not None)])
        check_kind("Clip", x.dtype, "fiu")
        bounds = [self._reshape(bound, ()) if bound.size == 1 else bound for bound in given]
        return self._map(MIN if min is None else MAX if max is None else CLIP, [x, *bounds], x.dtype) if bounds else x

    @operator("PRelu", raw=True)
    def prelu(self, x: Any, slope: Any) -> Tensor:
        return self._apply(PRELU, x, slope)

    @operator("Where", raw=True)
    def where(self, condition: Any, x: Any, y: Any) -> Tensor:
        condition, (x, y) = as_tensor(condition), alike("Where", (x, y))
        check_kind("Where's condition", condition.dtype, "b")
        broadcast("Where", condition.shape, x.shape, y.shape)
        return self._map(WHERE, [condition, x, y], x.dtype)

    @operator("Pow", raw=True, limits="an integer to a float power on the CPU")
    def pow(self, x: Any, y: Any) -> Tensor:
        base, exponent = as_tensor(x), as_tensor(y)
        if is_float(base.dtype) and not isinstance(y, Tensor | np.ndarray):
            exponent = number_like(y, working_dtype(base.dtype))
        for operand in base, exponent:
            check_kind("Pow", operand.dtype, "fiu")
        shape = broadcast("Pow", base.shape, exponent.shape)
        if exponent.constant and exponent.size == 1 and shape == base.shape and exponent.array.item() == 2:
            return self.square(base)
        if is_float(base.dtype):
            exponent = (
                self._widen(exponent) if is_float(exponent.dtype) else self._cast(exponent, working_dtype(base.dtype))
            )
        formula = INTEGER_TO_FLOAT_POW if is_float(exponent.dtype) and not is_float(base.dtype) else POW
        return self._map(formula, [base, exponent], base.dtype)

    @operator("Mod", raw=True)
    def mod(self, a: Any, b: Any, *, fmod: Flag = 0) -> Tensor:
        return self.fmod(a, b) if fmod else self._apply(MOD, a, b)

    @operator("BitShift", raw=True)
    def bit_shift(self, x: Any, y: Any, *, direction: Literal["LEFT", "RIGHT"]) -> Tensor:
        return self._apply(SHIFTS[direction], x, y, takes="iu")

    @operator("Gelu")
    def gelu(self, x: Tensor, *, approximate: Literal["none", "tanh"] = "none") -> Tensor:
        return self._apply(GELUS[approximate], x, takes="f")

    @operator("Shrink")
    def shrink(self, input: Tensor, *, bias: float = 0.0, lambd: float = 0.5) -> Tensor:
        return self._cast(self._apply(SHRINK, self._as_float(input), bias, lambd), input.dtype)


ADD = ROWS["add"].formula
