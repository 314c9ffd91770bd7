"""The com.microsoft operators of a BERT that onnxruntime has optimised, and perhaps quantised."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from pixelops.ops.core.arguments import INT32, Flag, expect_shape, require
from pixelops.ops.core.registry import MICROSOFT, operator
from pixelops.ops.standard.attention import Attention
from pixelops.ops.standard.normalization import Normalization
from pixelops.ops.standard.quantization import Quantization
from pixelops.support.tensor import Tensor, constant

microsoft = partial(operator, domain=MICROSOFT)


class Bert(Attention, Normalization, Quantization):
    @microsoft("Gelu")
    def microsoft_gelu(self, x: Tensor) -> Tensor:
        """`gelu`, under the name that it had before opset 20."""
        return self.gelu(x)

    @microsoft("BiasGelu")
    def bias_gelu(self, a: Tensor, b: Tensor) -> Tensor:
        """`gelu` of a sum."""
        return self.gelu(self.add(a, b))

    @microsoft("FastGelu")
    def fast_gelu(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        """`gelu` of a sum, by the approximation with tanh."""
        return self.gelu(self._total(x, bias), approximate="tanh")

    @microsoft("SkipLayerNormalization")
    def skip_layer_normalization(
        self,
        input: Tensor,
        skip: Tensor,
        gamma: Tensor,
        beta: Tensor | None = None,
        bias: Tensor | None = None,
        *,
        epsilon: float = 1e-12,
        outputs: int = 1,
    ) -> Tensor | tuple[Tensor, ...]:
        """`layer_normalization` of a sum. Further outputs are its two statistics, and the sum."""
        total = self._total(input, skip, bias)
        results = self.layer_normalization(total, gamma, beta, epsilon=epsilon, outputs=min(outputs, 3))
        return (*results, total) if isinstance(results, tuple) and outputs > 3 else results

    @microsoft("EmbedLayerNormalization")
    def embed_layer_normalization(
        self,
        input_ids: Tensor,
        segment_ids: Tensor | None,
        word_embedding: Tensor,
        position_embedding: Tensor,
        segment_embedding: Tensor | None,
        gamma: Tensor,
        beta: Tensor,
        mask: Tensor | None = None,
        position_ids: Tensor | None = None,
        *,
        epsilon: float = 1e-12,
        mask_index_type: int = 1,
    ) -> tuple[Tensor, ...]:
        """The normalised sum of the embeddings, the number of ones in each row of `mask`, and the sum itself."""
        expect_shape("input_ids", input_ids, "batch", "length")
        expect_shape("mask", mask, *input_ids.shape)
        require((segment_ids is None) == (segment_embedding is None), "Expected segment ids and embeddings together.")
        batch, length = input_ids.shape
        places = self._positions(length, INT32) if position_ids is None else position_ids
        lookups = (word_embedding, input_ids), (position_embedding, places), (segment_embedding, segment_ids)
        total = self._total(*(self.gather(table, ids) for table, ids in lookups if table is not None))
        ones = self._expand(constant(0, INT32), (batch, 1)) if mask is None else self._cast(self.equal(mask, 1), INT32)
        normalized = self.layer_normalization(total, gamma, beta, epsilon=epsilon)
        return normalized, self.reduce_sum(ones, [1], keepdims=0), total  # type: ignore[return-value]

    @microsoft("QEmbedLayerNormalization")
    def qembed_layer_normalization(
        self,
        input_ids: Tensor,
        segment_ids: Tensor | None,
        word_embedding: Tensor,
        position_embedding: Tensor,
        segment_embedding: Tensor | None,
        gamma: Tensor,
        beta: Tensor,
        mask: Tensor | None,
        *scales_and_zero_points: Tensor | None,
        epsilon: float = 1e-12,
    ) -> tuple[Tensor, ...]:
        """`embed_layer_normalization` with its five tables as codes. Their scales follow, then their zero points."""
        require(len(scales_and_zero_points) == 10, "Expected five scales and five zero points.")
        tables = word_embedding, position_embedding, segment_embedding, gamma, beta
        coded = zip(tables, scales_and_zero_points[:5], scales_and_zero_points[5:], strict=True)
        floats = (None if table is None else self.dequantize_linear(table, *code) for table, *code in coded)
        return self.embed_layer_normalization(input_ids, segment_ids, *floats, mask, epsilon=epsilon)[:2]

    @microsoft("Attention", limits="no rotary embedding, and no shared buffer for the past")
    def microsoft_attention(
        self,
        input: Tensor,
        weights: Tensor,
        bias: Tensor | None = None,
        mask_index: Tensor | None = None,
        past: Tensor | None = None,
        attention_bias: Tensor | None = None,
        *,
        num_heads: int,
        mask_filter_value: float = -10000.0,
        qkv_hidden_sizes: list[int] | None = None,
        scale: float = 0.0,
        unidirectional: Flag = 0,
        outputs: int = 1,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Self-attention after one projection to queries, keys and values. The second output is the new past."""
        projected = self._total(self.matmul(input, weights), bias)
        expect_shape("the projection", projected, "batch", "length", "3 * hidden")
        q, k, v = self.split(projected, qkv_hidden_sizes or [projected.shape[2] // 3] * 3, axis=2)
        expect_shape("past", past, 2, "batch", "heads", "length", "size")
        earlier = [] if past is None else [self.gather(past, which) for which in (0, 1)]
        keys = q.shape[1] + (0 if past is None else past.shape[3])
        biases = [attention_bias]
        if mask_index is not None:
            biases.append(self.where(self._seen(mask_index, q, keys), constant(0, q.dtype), mask_filter_value))
        added = self._total(constant(np.zeros(keys, q.dtype)), *biases)
        heads = {"q_num_heads": num_heads, "kv_num_heads": num_heads}
        results = self.attention(
            q, k, v, added, *earlier, is_causal=unidirectional, scale=scale or None, **heads, outputs=3
        )
        y, *present = results  # type: ignore[misc]
        return y if outputs == 1 else (y, self.concat(*(self.unsqueeze(x, [0]) for x in present), axis=0))

    @microsoft("QAttention", limits="as Attention")
    def qattention(
        self,
        input: Tensor,
        weight: Tensor,
        bias: Tensor,
        input_scale: Tensor,
        weight_scale: Tensor,
        mask_index: Tensor | None = None,
        input_zero_point: Tensor | None = None,
        weight_zero_point: Tensor | None = None,
        past: Tensor | None = None,
        *,
        num_heads: int,
        mask_filter_value: float = -10000.0,
        scale: float = 0.0,
        unidirectional: Flag = 0,
        outputs: int = 1,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """`microsoft_attention` whose input and weights are codes."""
        return self.microsoft_attention(
            self.dequantize_linear(input, input_scale, input_zero_point),
            self.dequantize_linear(weight, weight_scale, weight_zero_point, axis=1),
            bias,
            mask_index,
            past,
            num_heads=num_heads,
            mask_filter_value=mask_filter_value,
            scale=scale,
            unidirectional=unidirectional,
            outputs=outputs,
        )

    def _total(self, *terms: Tensor | None) -> Tensor:
        return self.sum(*(term for term in terms if term is not None))

    def _seen(self, mask: Tensor, q: Tensor, keys: int) -> Tensor:
        """Which keys count. A vector gives each item's end, and perhaps after those each item's start."""
        batch, length = q.shape[:2]
        if mask.ndim > 1:
            expect_shape("mask_index", mask, batch, *[length] * (mask.ndim > 2), keys)
            return self._reshape(self.greater(mask, 0), (batch, 1, math.prod(mask.shape[1:-1]), keys))
        require(mask.size in (batch, 2 * batch), f"Expected {batch} or {2 * batch} mask indices, not {mask.size}.")
        edges, key = self._reshape(mask, (mask.size // batch, batch, 1, 1, 1)), self._positions(keys, mask.dtype)
        seen = self.less(key, self.gather(edges, 0))
        return seen if mask.size == batch else self.and_(seen, self.greater_or_equal(key, self.gather(edges, 1)))
