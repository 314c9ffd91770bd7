import numpy as np
import pytest

from pixelops.support.errors import InputError
from tests.host.oracle import f32, i64


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def byte(*shape):
    return ones(*shape, dtype=np.uint8)


RNN = ones(5, 2, 3), ones(1, 4, 3), ones(1, 4, 4)
SCALE = f32(1), np.uint8(0)
CALLS = [
    ("out of range", lambda ops: ops.gather_nd(ones(2, 3), i64([[1, 3]]))),
    ("at most 2", lambda ops: ops.gather_nd(ones(2, 3), i64([[0, 0, 0]]))),
    ("batch axes", lambda ops: ops.gather_nd(ones(2, 3), i64([[0]]), batch_dims=1)),
    ("integer indices", lambda ops: ops.gather_nd(ones(2, 3), f32([[0]]))),
    ("out of range", lambda ops: ops.scatter_nd(ones(2, 3), i64([[-3]]), ones(1, 3))),
    (r"shape \(1, 3\)", lambda ops: ops.scatter_nd(ones(2, 3), i64([[0]]), ones(1, 1))),
    ("out of range", lambda ops: ops.scatter_elements(ones(2), i64([2]), ones(1))),
    ("do not fit", lambda ops: ops.scatter_elements(ones(2, 1), i64([[0, 0]]), ones(1, 2))),
    ("one of", lambda ops: ops.scatter_elements(ones(2), i64([0]), ones(1), reduction="median")),
    ("out of range", lambda ops: ops.tensor_scatter(ones(1, 4, 2), ones(1, 2, 2), i64([3]))),
    ("top 4", lambda ops: ops.top_k(ones(3), [4])),
    ("at least 0", lambda ops: ops.top_k(ones(3), [-1])),
    ("Axis 2", lambda ops: ops.unique(ones(3, 3), axis=2)),
    ("values", lambda ops: ops.one_hot(i64([0]), 3, ones(3))),
    ("out of range", lambda ops: ops.reverse_sequence(ones(2, 1), i64([3]))),
    ("Cannot count", lambda ops: ops.range(0, 5, 0)),
    ("updates of int64", lambda ops: ops.scatter_nd(i64([1, 2]), i64([[0]]), ones(1))),
    ("Expected floats", lambda ops: ops.dft(i64([[1], [2]]))),
    ("layout", lambda ops: ops.rnn(*RNN, layout=2)),
    ("square", lambda ops: ops.det(ones(2, 3))),
    ("scores", lambda ops: ops.non_max_suppression(ones(1, 5, 4), ones(1, 1, 4))),
    ("iou_threshold", lambda ops: ops.non_max_suppression(ones(1, 5, 4), ones(1, 1, 5), 3, 1.5)),
    ("out of range", lambda ops: ops.roi_align(ones(1, 1, 4, 4), ones(1, 4), i64([1]))),
    ("finite", lambda ops: ops.roi_align(ones(1, 1, 4, 4), ones(1, 4) * np.nan, i64([0]))),
    ("out of range", lambda ops: ops.max_roi_pool(ones(1, 1, 4, 4), ones(1, 5), pooled_shape=[2, 2])),
    ("out of range", lambda ops: ops.max_unpool(ones(1, 1, 1), i64([[[2]]]), kernel_shape=[2])),
    ("input", lambda ops: ops.col2im(ones(1, 4, 5), [3, 3], [2, 2])),
    ("offset", lambda ops: ops.deform_conv(ones(1, 1, 3, 3), ones(1, 1, 2, 2), ones(1, 4, 2, 2))),
    (r"shape \(1, 16, 3\)", lambda ops: ops.lstm(*RNN)),
    (r"shape \(2, 4, 3\)", lambda ops: ops.rnn(*RNN, direction="bidirectional")),
    ("out of range", lambda ops: ops.rnn(*RNN, None, i64([6, 1]))),
    ("initial_h", lambda ops: ops.rnn(*RNN, None, None, ones(1, 3, 4))),
    ("'Gelu'", lambda ops: ops.rnn(*RNN, activations=["Gelu"])),
    ("real signal", lambda ops: ops.dft(ones(1, 4, 2), onesided=1)),
    ("last axis", lambda ops: ops.dft(ones(1, 4, 3))),
    ("longer than", lambda ops: ops.stft(ones(1, 4, 1), 1, None, 5)),
    ("edges", lambda ops: ops.mel_weight_matrix(8, 16, 8000, 0.0, 5000.0)),
    ("inner sizes", lambda ops: ops.matmul_integer(byte(2, 3), byte(2, 3))),
    ("inner sizes", lambda ops: ops.matmul_integer(byte(), byte())),
    ("8-bit", lambda ops: ops.matmul_integer(ones(2, 2), byte(2, 2))),
    ("zero point", lambda ops: ops.conv_integer(byte(1, 1, 3), byte(2, 1, 3), None, byte(3))),
    ("broadcast", lambda ops: ops.qlinear_add(byte(2), *SCALE, byte(3), *SCALE, *SCALE)),
    ("scales", lambda ops: ops.matmul_nbits(ones(1, 32), byte(2, 2, 8), ones(2, 1), k=32, n=2, block_size=16)),
    ("below 8", lambda ops: ops.pack(8 * byte(3), bits=3)),
    ("Give bits", lambda ops: ops.pack(byte(3), bits=3, radix=2)),
    ("2 words", lambda ops: ops.unpack(byte(1), 3, bits=3)),
    (r"shape \(18\)", lambda ops: ops.dequantize_packed(byte(17), format="gguf:q4_0", shape=[32])),
    ("iq2_xs", lambda ops: ops.dequantize_packed(byte(74), format="gguf:iq2_xs", shape=[256])),
    ("bits of", lambda ops: ops.bit_cast(ones(2), to=np.int16)),
    ("out of range", lambda ops: ops.softmax_cross_entropy_loss(ones(1, 3), i64([-1]))),
    ("out of range", lambda ops: ops.grouped_matmul(ones(1, 2), ones(3, 2, 2), i64([[3]]))),
    ("gated rules", lambda ops: ops.linear_attention(*[ones(1, 2, 4)] * 3, q_num_heads=1, kv_num_heads=1)),
    ("cosines", lambda ops: ops.rotary_embedding(ones(1, 1, 2, 4), ones(1, 2, 3), ones(1, 2, 3))),
    ("finite maximum", lambda ops: ops.multinomial(f32([[-np.inf, -np.inf]]))),
    ("strings", lambda ops: ops.string_split(ones(2))),
    ("pattern", lambda ops: ops.regex_full_match(["a"], pattern="(")),
]


@pytest.mark.parametrize(("message", "call"), CALLS, ids=[call.__code__.co_names[0] for _, call in CALLS])
def test_bad_input_says_what_was_expected(cpu, message, call):
    with pytest.raises(InputError, match=message):
        call(cpu)
