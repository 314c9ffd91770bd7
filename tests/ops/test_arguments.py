"""Wrong arguments get an InputError that says what was expected, and empty ones are no error."""

import numpy as np
import pytest

from pixelops.support.errors import InputError
from tests.host.oracle import agree
from tests.ops.graph import assert_close, f32


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


PICTURE = ones(1, 3, 4, 4)
WORDS = np.full(PICTURE.shape, "word")


@pytest.mark.parametrize(
    ("method", "inputs", "attributes", "message"),
    [
        ("add", [ones(2), ones(3)], {}, "cannot broadcast"),
        ("add", [ones(2), ones(2, dtype=int)], {}, "one dtype"),
        ("add", [ones(2), None], {}, "not NoneType"),
        ("add", [ones(2), [[1], [1, 2]]], {}, "unequal lengths"),
        ("sqrt", [ones(2, dtype=np.int32)], {}, "expects floats"),
        ("max", [], {}, "at least one input"),
        ("where", [ones(2), 1, 2], {}, "booleans"),
        ("gelu", [ones(2)], {"approximate": "fast"}, "one of none, tanh"),
        ("cast", [ones(2)], {"to": 999}, "ONNX data type"),
        ("cast", [np.array(["one"])], {"to": 1}, "spell numbers"),
        ("reshape", [ones(6), [4, -1]], {}, "cannot turn"),
        ("reshape", [ones(6), [1.5, 4]], {}, "whole numbers"),
        ("squeeze", [ones(2, 1), [0]], {}, "size 1"),
        ("transpose", [ones(2, 3)], {"perm": [0, 0]}, "each axis once"),
        ("slice", [ones(4), [0], [4], [0], [0]], {}, "other than 0"),
        ("split", [ones(4), [1, 2]], {}, "add up to 4"),
        ("concat", [ones(2, 3), ones(3, 2)], {"axis": 0}, "differ on axis 0 only"),
        ("pad", [ones(2, 3), [1, 1]], {}, "4 pads"),
        ("pad", [ones(2), [-2, -1]], {}, "remove more"),
        ("gather", [ones(3), [3]], {}, "out of range"),
        ("gather", [ones(3), ones(1)], {}, "integers"),
        ("depth_to_space", [PICTURE], {"blocksize": 2}, "3 channels"),
        ("softmax", [ones(2)], {"axis": 1}, "out of range"),
        ("arg_max", [ones(0)], {}, "empty"),
        ("matmul", [ones(2, 3), ones(2, 3)], {}, "inner sizes"),
        ("einsum", [ones(2, 3)], {"equation": "ijk"}, "does not fit"),
        ("conv", [PICTURE, ones(2, 4, 1, 1)], {}, "expects 4 channels"),
        ("conv", [PICTURE, ones(2, 3, 5, 5)], {}, "at least"),
        ("conv", [PICTURE, ones(2, 3, 1, 1), ones(3)], {}, "each of 2 channels"),
        ("conv", [PICTURE, ones(2, 3, 1, 1)], {"strides": [0, 1]}, "at least 1 for strides"),
        ("max_pool", [PICTURE], {"kernel_shape": [2]}, "2 values"),
        ("resize", [PICTURE], {}, "either scales or sizes"),
        ("resize", [PICTURE, None, [1, 1, 0, 2]], {}, "positive scales"),
        ("grid_sample", [PICTURE, ones(1, 2, 2, 3)], {}, "cannot sample"),
        ("conv", [PICTURE, ones(2, 3, 1, 1)], {"strides": [1.5, 1]}, "whole numbers for strides"),
        ("reduce_sum", [PICTURE], {"keepdims": 2}, "one of 0, 1"),
        ("max_pool", [PICTURE], {"kernel_shape": [3, 3], "ceil_mode": -1}, "one of 0, 1"),
        ("resize", [PICTURE, None, [1, 1, 2, 2]], {"mode": 1}, "one of nearest"),
        ("split_to_sequence", [ones(4), [[1, 2]]], {}, "add up to 4"),
        ("conv", [WORDS, WORDS], {}, "expects floats"),
        ("max_pool", [WORDS], {"kernel_shape": [2, 2]}, "expects floats"),
        ("global_max_pool", [WORDS], {}, "expects floats"),
        ("einsum", [WORDS], {"equation": "abcd->a"}, "expects floats"),
        ("top_k", [WORDS, [1]], {}, "expects floats"),
        ("cum_prod", [WORDS, 0], {}, "expects floats"),
        ("dynamic_quantize_linear", [WORDS], {}, "Expected floats"),
        ("quantize_linear", [PICTURE, ones(2)], {}, r"shape \(3,\)"),
    ],
)
def test_wrong_argument(ops, method, inputs, attributes, message):
    with pytest.raises(InputError, match=message):
        getattr(ops, method)(*inputs, **attributes).numpy()


@pytest.mark.parametrize(
    ("method", "inputs", "attributes", "shape"),
    [
        ("conv", [ones(2, 3, 3, 3)], {}, (0, 2, 2, 2)),
        ("conv", [ones(3, 1, 3, 3)], {"group": 3}, (0, 3, 2, 2)),
        ("conv_transpose", [ones(3, 2, 3, 3)], {"strides": [2, 2]}, (0, 2, 9, 9)),
        ("average_pool", [], {"kernel_shape": [2, 2]}, (0, 3, 3, 3)),
        ("resize", [None, [1, 1, 2, 2]], {"mode": "linear"}, (0, 3, 8, 8)),
        ("instance_normalization", [ones(3), ones(3)], {}, (0, 3, 4, 4)),
        ("softmax", [], {"axis": 0}, (0, 3, 4, 4)),
        ("cum_sum", [0], {"exclusive": 1, "reverse": 1}, (0, 3, 4, 4)),
        ("reshape", [[0, -1]], {}, (0, 48)),
        ("matmul", [ones(4, 5)], {}, (0, 3, 4, 5)),
    ],
)
def test_empty_batch(ops, method, inputs, attributes, shape):
    assert_close(getattr(ops, method)(ones(0, 3, 4, 4), *inputs, **attributes), ones(*shape))


def test_arguments_are_captured_whatever_their_layout(ops):
    x = np.arange(6, dtype=">f4")[::-2]
    y = ops.identity(x)
    x[:] = 0
    assert_close(ops.neg(y), f32([-5, -3, -1]))


def test_only_a_positive_softcap_caps(ops):
    x = f32(np.arange(24).reshape(1, 2, 3, 4) / 8)
    agree(ops, "Attention", x, x, x, softcap=-2.0, version=23)


def test_every_half_is_widened_as_numpy_does_it(cpu):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16).reshape(256, 256)
    np.testing.assert_array_equal(cpu.cast(cpu.transpose(halves), to=np.float32), f32(halves.T))
