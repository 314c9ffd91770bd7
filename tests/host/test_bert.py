"""The fused layers of an optimised BERT, against onnxruntime."""

import numpy as np
import pytest

from tests.host.oracle import MICROSOFT, agree, codes, f32, normal

MASKS = {
    "none": None,
    "ends": [3, 5],
    "ends and starts": [4, 5, 1, 0],
    "keys": [[1, 0, 1, 1, 0], [1, 1, 1, 1, 1]],
    "pairs": np.tri(5)[None].repeat(2, 0),
}


def i32(values):
    return None if values is None else np.array(values, np.int32)


@pytest.mark.parametrize("op_type", ["Gelu", "BiasGelu", "FastGelu"])
def test_gelus(ops, rng, op_type):
    agree(ops, op_type, normal(rng, 2, 3, 8), *[normal(rng, 8)] * (op_type != "Gelu"), domain=MICROSOFT)


@pytest.mark.parametrize("vectors", [1, 3])
def test_skip_layer_normalization(ops, rng, vectors):
    inputs = *normal(rng, 2, 2, 3, 8), *normal(rng, vectors, 8)
    agree(ops, "SkipLayerNormalization", *inputs, domain=MICROSOFT, epsilon=1e-3)
    np.testing.assert_allclose(ops.skip_layer_normalization(*inputs[:3], outputs=4)[3], inputs[0] + inputs[1], 1e-6)


@pytest.mark.parametrize("segments", [False, True])
def test_embeddings(ops, rng, segments):
    ids = i32(rng.integers(0, 9, (2, 5))), i32(rng.integers(0, 2, (2, 5))) if segments else None
    shapes, mask = [(9, 8), (6, 8), (2, 8) if segments else None, (8,), (8,)], i32(MASKS["keys"]) if segments else None
    agree(ops, "EmbedLayerNormalization", *ids, *(s and normal(rng, *s) for s in shapes), mask, domain=MICROSOFT)
    tables = [s and codes(rng, np.uint8, *s) for s in shapes]
    scales, zero_points = [s and f32(0.01) for s in shapes], [s and codes(rng, np.uint8) for s in shapes]
    agree(ops, "QEmbedLayerNormalization", *ids, *tables, mask, *scales, *zero_points, domain=MICROSOFT)


@pytest.mark.parametrize("mask", MASKS)
def test_attention(ops, rng, mask):
    inputs = normal(rng, 2, 5, 6), normal(rng, 6, 20) / 2, normal(rng, 20), i32(MASKS[mask])
    agree(
        ops,
        "Attention",
        *inputs,
        None,
        normal(rng, 2, 2, 5, 5),
        domain=MICROSOFT,
        num_heads=2,
        qkv_hidden_sizes=[8, 8, 4],
    )


@pytest.mark.parametrize("columns", [(), (24,)])
@pytest.mark.parametrize("past", [0, 2])
def test_quantized_attention(ops, rng, columns, past):
    coded = codes(rng, np.uint8, 2, 5 - past, 8), codes(rng, np.int8, 8, 24), normal(rng, 24)
    scales = f32(0.01), f32(rng.uniform(0.002, 0.004, columns))
    rest = i32(MASKS["keys"]), np.uint8(120), codes(rng, np.int8, *columns), normal(rng, 2, 2, 2, past, 4)
    options = {"num_heads": 2, "unidirectional": int(past > 0), "scale": 0.3}
    agree(ops, "QAttention", *coded, *scales, *rest, domain=MICROSOFT, outputs=2, **options)
