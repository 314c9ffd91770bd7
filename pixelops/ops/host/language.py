"""Layers of language models that route tokens or carry a state from one to the next."""

from __future__ import annotations

from typing import Literal

import numpy as np

from pixelops import limits
from pixelops.ops.core.arguments import check_kind, expect_shape, require, wide
from pixelops.ops.core.primitives import Primitives
from pixelops.ops.core.registry import host_operator
from pixelops.ops.host.arrays import Array, floats, positions, zeros


def in_heads(name: str, x: Array, like: Array, heads: int) -> Array:
    """(batch, time, heads * size) as (batch, time, heads, size)."""
    expect_shape(name, x, *like.shape[:2], "features")
    require(heads > 0 and x.shape[2] % heads == 0 < x.shape[2], f"Cannot cut {name} {x.shape} into {heads} heads.")
    return floats(x).reshape(*x.shape[:2], heads, x.shape[2] // heads)


class Language(Primitives):
    @host_operator("GroupedMatMul")
    def grouped_matmul(
        self, input: Array, weights: Array, group_indices: Array, bias: Array | None = None, *, trans_b: int = 0
    ) -> Array:
        """Multiply each row by the matrices that its indices choose."""
        check_kind("GroupedMatMul", input.dtype, "fiu")
        expect_shape("input", input, "M", "K")
        expect_shape("weights", weights, "G", *("N", input.shape[1])[:: 1 if trans_b else -1])
        matrices = weights.swapaxes(1, 2) if trans_b else weights
        expect_shape("group_indices", group_indices, len(input), "S")
        expect_shape("bias", bias, len(weights), matrices.shape[2])
        y = zeros((*group_indices.shape, matrices.shape[2]), input.dtype)
        for group in np.unique(positions(group_indices, len(weights), from_end=False)):
            rows, slots = np.nonzero(group_indices == group)
            y[rows, slots] = wide(input[rows]) @ wide(matrices[group]) + (0 if bias is None else wide(bias[group]))
        return y

    @host_operator("LinearAttention")
    def linear_attention(
        self,
        query: Array,
        key: Array,
        value: Array,
        past_state: Array | None = None,
        decay: Array | None = None,
        beta: Array | None = None,
        *,
        kv_num_heads: int,
        q_num_heads: int,
        chunk_size: int = 64,
        scale: float = 0.0,
        update_rule: Literal["linear", "gated", "delta", "gated_delta"] = "gated_delta",
        v_num_heads: int = 0,
        outputs: int = 2,
    ) -> tuple[Array, ...]:
        """Attention through a running key-by-value matrix: the output, the last state, and if asked every state."""
        expect_shape("query", query, "batch", "time", "features")
        limits.check("STEPS", query.shape[1], "steps in time")
        heads = v_num_heads or kv_num_heads
        q, k = in_heads("query", query, query, q_num_heads), in_heads("key", key, query, kv_num_heads)
        v = in_heads("value", value, query, heads)
        (batch, time, _, depth), readers = q.shape, max(heads, q_num_heads)
        require(
            k.shape[3] == depth and readers % kv_num_heads == 0 and q_num_heads >= kv_num_heads <= heads,
            "Expected query and key heads of one size, and query and value heads in multiples of the key heads.",
        )
        require(not v_num_heads or q_num_heads == kv_num_heads, "With v_num_heads, queries and keys have equal heads.")
        require(
            (decay is not None, beta is not None) == ("gated" in update_rule, "delta" in update_rule),
            f"Only the gated rules take decay and only the delta rules take beta; this one is {update_rule!r}.",
        )
        if decay is not None:
            decay = np.exp(in_heads("decay", decay, query, heads))[..., None]
            require(decay.shape[3] in (1, depth), "Expected a decay for each head, or for each element of a key.")
        if beta is not None:
            beta = in_heads("beta", beta, query, 1).swapaxes(2, 3)[..., None]
            require(beta.shape[2] in (1, heads), "Expected one beta, or one for each head.")
        shape = (batch, heads, depth, v.shape[3])
        expect_shape("past_state", past_state, *shape)

        q = q.repeat(readers // q_num_heads, 2).reshape(batch, time, heads, readers // heads, depth)
        k, v = k.repeat(heads // kv_num_heads, 2)[..., None, :], v[..., None, :]  # as row vectors
        state = zeros(shape, q.dtype) if past_state is None else wide(past_state)
        y = zeros((*q.shape[:4], shape[3]), query.dtype)
        history = zeros((batch, time * (outputs > 2), *shape[1:]), (query if past_state is None else past_state).dtype)
        for t in range(time):
            state = state if decay is None else state * decay[:, t]
            update = v[:, t] if beta is None else beta[:, t] * (v[:, t] - k[:, t] @ state)
            state = state + k[:, t].swapaxes(2, 3) * update
            y[:, t] = (q[:, t] @ state) * (scale or depth**-0.5)
            if outputs > 2:
                history[:, t] = state
        return (y.reshape(batch, time, readers * shape[3]), state.astype(history.dtype), history)[:outputs]
