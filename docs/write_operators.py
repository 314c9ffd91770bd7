"""Writes operators.md from the operator registry: `python docs/write_operators.py`."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Sequence
from pathlib import Path

from pixelops.cpu.ops import CPUOps
from pixelops.model.wrapper import NEWEST_OPSET, OLDEST_OPSET
from pixelops.ops.core.registry import OPERATORS, OWN, Operator, choices
from pixelops.ops.standard.control import ControlFlow
from pixelops.ops.standard.sequences import Sequences

PAGE = Path(__file__).with_name("operators.md")

SENTIS_OVERRIDES = """
    Abs Acos Acosh Add Asin Asinh Atan Atanh AveragePool Ceil Celu Clip Concat ConstantOfShape Conv ConvTranspose Copy
    Cos Cosh Dense DepthToSpace Div Elu Erf Exp Expand Floor FMod Gelu GlobalAveragePool GlobalMaxPool HardSigmoid
    HardSwish LeakyRelu Log LogSoftmax MatMul MatMul2D Max MaxPool Mean Min Mul Neg Pad Pow Reciprocal ReduceL1 ReduceL2
    ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Relu6 Reshape
    Resize Round ScaleBias Selu Sigmoid Sin Sinh Slice Softmax Softplus Softsign SpaceToDepth Split Sqrt Square Sub Sum
    Swish Tan Tanh ThresholdedRelu Transpose
"""

INTRODUCTION = f"""# Operators

<!-- Written by docs/write_operators.py from the code. Run that script instead of editing this page. -->

Each operator is a method of `CPUOps` and `GPUPixelOps`. Inputs are positional, and attributes are keywords with ONNX's
defaults. A flag such as `keepdims` or `ceil_mode` must be 0 or 1. Methods follow opset {NEWEST_OPSET}; sessions adapt
models from opset {OLDEST_OPSET} on.

```python
ops = pixelops.GPUPixelOps()
y = ops.relu(ops.conv(x, w, b, pads=[1, 1, 1, 1]))
```

| Runs in | Meaning on `GPUPixelOps` |
| --- | --- |
| shaders | Shaders, for floats up to 32 bits, booleans, and integers that fit in 32 bits. Other data goes to NumPy. |
| shaders + | The same. Unity Sentis does not list it among the overrides of its `GPUPixelOps`. |
| NumPy | The CPU, after a read-back. On floats that depend on an input, `strict=True` raises `FallbackError`. |
| Python | It picks, counts or repeats. The tensors stay on their device, and so does the work of its body. |

`pixelops inspect MODEL` shows where each node of a particular model runs. A standard operator that has no method runs
the function body in its ONNX schema. The classical machine-learning operators (`ai.onnx.ml`) and the training ones are
refused at load. [Models](models.md) tells how to add an operator of your own.
"""

SENTIS_NAMES = """## Names in Unity Sentis

| Sentis | pixelops |
| --- | --- |
| AxisNormalization | `layer_normalization` |
| MemSet | `constant_of_shape` |
| MemCopy | `slice` |
| MemCopyStride | `concat` |
| A fused activation argument | None: call the activation next, and it joins the same draw |
| Pin | `ops.tensor` |
| ResetAllocator | `ops.reset_allocator` |
| Dispose | `ops.close` |
| deviceType | `device_type` |
"""

SECTIONS = {"": "ONNX", OWN: "Not in ONNX", "com.microsoft": "com.microsoft"}


def place(operator: Operator) -> str:
    if operator.on_host:
        return "NumPy"
    if operator.method in (*vars(ControlFlow), *vars(Sequences), "shape", "size", "constant"):
        return "Python"
    return "shaders" if operator.op_type in SENTIS_OVERRIDES.split() else "shaders +"


def call(operator: Operator) -> str:
    """The method's parameters, without their types and defaults."""
    signature = inspect.signature(getattr(CPUOps, operator.method))
    bare = [p.replace(annotation=p.empty, default=p.empty) for p in list(signature.parameters.values())[1:]]
    return f"`{operator.method}{inspect.Signature(bare)}`"


def limits(operator: Operator) -> str:
    allowed = choices(getattr(CPUOps, operator.method))
    options = [f"`{name}`: {', '.join(map(str, values))}" for name, values in allowed.items() if values != (0, 1)]
    return "; ".join(filter(None, [operator.limits.rstrip("."), *options]))


def table(rows: Iterable[Sequence[str]]) -> str:
    header = [("Operator", "Method", "Runs in", "Limits and choices"), ("---",) * 4]
    return "".join(f"| {' | '.join(row)} |\n" for row in (*header, *rows))


def render() -> str:
    parts = [INTRODUCTION]
    for domain in {**SECTIONS, **{domain: domain for domain, _ in sorted(OPERATORS)}}:
        operators = [operator for key, operator in sorted(OPERATORS.items()) if key[0] == domain]
        rows = ((each.op_type, call(each), place(each), limits(each)) for each in operators)
        parts.append(f"## {SECTIONS.get(domain, domain)}\n\n{table(rows)}")
    return "\n".join([*parts, SENTIS_NAMES])


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
