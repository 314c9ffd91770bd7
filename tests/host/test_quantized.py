"""Each quantised operator against onnxruntime, code for code."""

import numpy as np
import pytest

from pixelops import CPUOps, GPUPixelOps
from pixelops.ops.core import fallbacks
from pixelops.ops.host.gguf import FORMATS
from tests.host.oracle import MICROSOFT, agree, codes, f32, i64, normal

both_signs = pytest.mark.parametrize("dtype", [np.uint8, np.int8])


def parameters(rng, dtype, scale):
    return f32(scale * rng.uniform(0.7, 1.4)), np.asarray(codes(rng, dtype) // 2)


def quantized(rng, dtype, *shape):
    return codes(rng, dtype, *shape), *parameters(rng, dtype, 0.03)


@both_signs
@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("options", [{"pads": [1, 0, 2, 1]}, {"auto_pad": "SAME_LOWER", "strides": [2, 3]}], ids=str)
def test_qlinear_conv(ops, rng, dtype, per_channel, options):
    w, w_scale = codes(rng, np.int8, 6, 4, 3, 3) // 2, f32(rng.uniform(0.01, 0.02, 6 if per_channel else ()))
    inputs = *quantized(rng, dtype, 2, 8, 20, 21), w, w_scale, np.int8(0), *parameters(rng, dtype, 0.3)
    agree(ops, "QLinearConv", *inputs, rng.integers(-9000, 9000, 6, np.int32), group=2, **options)


def test_conv_integer_pads_with_the_zero_point(cpu, rng):
    inputs = codes(rng, np.uint8, 2, 3, 9), codes(rng, np.uint8, 4, 3, 3), np.uint8(77), np.uint8(140)
    agree(cpu, "ConvInteger", *inputs, pads=[2, 1], dilations=[2])


def test_long_sums_are_exact(cpu, rng):
    a, b = rng.integers(200, 256, (3, 4000), np.uint8), rng.integers(200, 256, (4000, 2), np.uint8)
    np.testing.assert_array_equal(cpu.matmul_integer(a, b), i64(a) @ i64(b))
    np.testing.assert_array_equal(cpu.conv_integer(a[..., None], b.T[..., None]).numpy()[..., 0], i64(a) @ i64(b))


def test_zero_points_for_rows_and_columns(cpu, rng):
    a, b, rows, columns = (codes(rng, np.int8, *shape) for shape in [(3, 3), (3, 3), (3,), (3,)])
    expected = (i64(a) - rows[:, None]) @ (i64(b) - columns)
    np.testing.assert_array_equal(cpu.matmul_integer(a, b, rows, columns), expected)


@both_signs
def test_qlinear_matmul(ops, rng, dtype):
    b = codes(rng, np.int8, 30, 50) // 2, f32(rng.uniform(0.01, 0.02, 50)), np.zeros(50, np.int8)
    agree(ops, "QLinearMatMul", *quantized(rng, dtype, 2, 40, 30), *b, *parameters(rng, dtype, 0.3))


@pytest.mark.parametrize("shift", [-9, 0, 9])
def test_dynamic_quantize_linear(cpu, rng, shift):
    agree(cpu, "DynamicQuantizeLinear", normal(rng, 5000) + shift, tolerance=0)


@both_signs
@pytest.mark.parametrize("op_type", ["QLinearAdd", "QLinearMul"])
@pytest.mark.parametrize("shapes", [[(300, 300)] * 2, [(30, 1, 50), (20, 50)], [(5000,), ()]], ids=str)
def test_binary(ops, rng, dtype, op_type, shapes):
    a, b = (quantized(rng, dtype, *shape) for shape in shapes)
    agree(ops, op_type, *a, *b, *parameters(rng, dtype, 0.1), domain=MICROSOFT)


@both_signs
@pytest.mark.parametrize(
    ("op_type", "scale", "options"),
    [
        ("QLinearSigmoid", 0.005, {}),
        ("QLinearLeakyRelu", 0.02, {"alpha": 0.2}),
        ("QLinearSoftmax", 0.004, {"opset": 13, "axis": 1}),
        ("QLinearSoftmax", 0.0004, {"opset": 11, "axis": 2}),
        ("QLinearGlobalAveragePool", 0.02, {}),
        ("QLinearGlobalAveragePool", 0.02, {"channels_last": 1}),
        ("QLinearAveragePool", 0.02, {"kernel_shape": [3, 3], "pads": [1] * 4}),
        ("QLinearAveragePool", 0.02, {"kernel_shape": [3, 3], "pads": [1] * 4, "count_include_pad": 1}),
        ("QLinearAveragePool", 0.02, {"kernel_shape": [2, 3], "strides": [2, 2], "ceil_mode": 1, "channels_last": 1}),
    ],
    ids=str,
)
def test_unary(ops, rng, dtype, op_type, scale, options):
    agree(
        ops, op_type, *quantized(rng, dtype, 3, 10, 7, 8), *parameters(rng, dtype, scale), domain=MICROSOFT, **options
    )


@both_signs
def test_concat_and_where(ops, rng, dtype):
    a, b, result = quantized(rng, dtype, 20, 30), quantized(rng, dtype, 1, 30), parameters(rng, dtype, 0.04)
    agree(ops, "QLinearConcat", *result, *a, *b, axis=0, domain=MICROSOFT)
    agree(ops, "QLinearWhere", rng.random((20, 1)) < 0.5, *a, *b, *result, domain=MICROSOFT)


@both_signs
@pytest.mark.parametrize("to_codes", [False, True])
def test_qgemm(ops, rng, dtype, to_codes):
    b = codes(rng, np.int8, 50, 30) // 2, f32(rng.uniform(0.01, 0.02, 50)), np.zeros(50, np.int8)
    inputs = *quantized(rng, dtype, 30, 40), *b, rng.integers(-9000, 9000, 50, np.int32)
    result = parameters(rng, dtype, 0.2) if to_codes else ()
    agree(ops, "QGemm", *inputs, *result, alpha=0.7, transA=1, transB=1, domain=MICROSOFT)


def test_products_to_floats(cpu, rng):
    b, b_scale, bias = codes(rng, np.uint8, 300, 7), f32(rng.uniform(0.01, 0.02, 7)), normal(rng, 7)
    (a, a_scale, a_zero_point), b_zero_point = quantized(rng, np.uint8, 2, 5, 300), codes(rng, np.uint8, 7)
    agree(cpu, "MatMulIntegerToFloat", a, b, a_scale, b_scale, a_zero_point, b_zero_point, bias, domain=MICROSOFT)
    agree(cpu, "DynamicQuantizeMatMul", normal(rng, 2, 5, 300), b, b_scale, b_zero_point, bias, domain=MICROSOFT)


@pytest.mark.parametrize("quant_type", [0, 1])
def test_matmul_bnb4(ops, rng, quant_type):
    inputs = normal(rng, 3, 41), codes(rng, np.uint8, 103), normal(rng, 13)
    agree(ops, "MatMulBnb4", *inputs, K=41, N=5, block_size=16, quant_type=quant_type, domain=MICROSOFT)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("with_zero_points", [False, True])
def test_matmul_nbits(ops, rng, bits, with_zero_points):
    packed, scales = codes(rng, np.uint8, 5, 3, 16 * bits // 8), normal(rng, 5, 3) / 2**bits
    zero_points = codes(rng, np.uint8, 5, -(-3 * bits // 8)) if with_zero_points else None
    inputs = normal(rng, 2, 4, 41), packed, scales, zero_points, None, normal(rng, 5)
    agree(ops, "MatMulNBits", *inputs, K=41, N=5, bits=bits, block_size=16, domain=MICROSOFT)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("with_zero_points", [False, True])
def test_gather_block_quantized(cpu, rng, bits, with_zero_points):
    zero_points = codes(rng, np.uint8, 9, -(-3 * bits // 8)) if with_zero_points else None
    inputs = codes(rng, np.uint8, 9, 48 * bits // 8), i64([[0, 8, -2], [9, 3, 3]]), normal(rng, 9, 3), zero_points
    agree(cpu, "GatherBlockQuantized", *inputs, bits=bits, block_size=16, domain=MICROSOFT)


@pytest.mark.parametrize("format", FORMATS)
def test_gguf_formats(cpu, rng, format):
    values, size, _ = FORMATS[format]
    packed = codes(rng, np.uint8, 60 * size)
    with np.errstate(all="ignore"):  # random bytes make some scales infinite
        agree(cpu, "DequantizePacked", packed, format=format, shape=[30, 2 * values], reference=True, tolerance=0)


@pytest.mark.parametrize("coding", [{"bits": 1}, {"bits": 5}, {"radix": 3, "group_size": 39}], ids=str)
@pytest.mark.parametrize("output_type", [2, 12])
@pytest.mark.parametrize("shape", [(3, 83, 2), (0, 5, 2), (2, 0, 2)], ids=str)
def test_unpack_undoes_pack(cpu, rng, coding, output_type, shape):
    x = rng.integers(0, coding.get("radix") or 2 ** coding["bits"], shape, np.uint8)
    [packed] = agree(cpu, "Pack", x, axis=1, output_type=output_type, reference=True, **coding)
    np.testing.assert_array_equal(cpu.unpack(packed, shape[1], axis=1, **coding), x, strict=True)


def test_sums_of_codes_survive_half_precision_storage(rng):
    """The Transpose makes the sums a tensor of their own, where a plain model fuses them with their rounding."""
    x, w = quantized(rng, np.uint8, 1, 64, 6, 6), (codes(rng, np.int8, 8, 64, 3, 3), f32(0.01), np.int8(0))
    inputs = *x, *w, *parameters(rng, np.uint8, 2.0)
    with GPUPixelOps(precision="fp16") as half:
        actual = half.transpose(half.qlinear_conv(*inputs)).numpy()
    np.testing.assert_array_equal(actual.T, agree(CPUOps(), "QLinearConv", *inputs)[0])


def test_a_quantised_convolution_runs_in_shaders(gpu, rng):
    w = codes(rng, np.int8, 8, 4, 3, 3), f32(0.01), np.int8(0)
    with fallbacks.watching(lambda what, tensors: pytest.fail(f"{what} ran on the CPU")):
        agree(gpu, "QLinearConv", *quantized(rng, np.uint8, 1, 4, 6, 6), *w, *parameters(rng, np.uint8, 0.3))
