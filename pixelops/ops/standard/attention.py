"""Scaled dot-product attention."""

from __future__ import annotations

import math

from pixelops.ops.core.arguments import BOOL, INT32, Flag, check_fits, check_float, check_rank
from pixelops.ops.core.registry import OWN, operator
from pixelops.ops.standard.linear import Linear
from pixelops.support.errors import InputError
from pixelops.support.sizes import larger
from pixelops.support.tensor import Tensor, constant


class Attention(Linear):
    @operator("SingleHeadAttention", domain=OWN)
    def single_head_attention(self, q: Tensor, k: Tensor, v: Tensor, *, scale: float | None = None) -> Tensor:
        """The scale is `1 / sqrt(q.shape[-1])` by default."""
        return self._cast(self.matmul(self.softmax(self._scores(q, k, scale)), self._widen(v)), q.dtype)

    @operator("Attention", limits="softmax is in float32 or wider, whatever softmax_precision says")
    def attention(
        self,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        attn_mask: Tensor | None = None,
        past_key: Tensor | None = None,
        past_value: Tensor | None = None,
        nonpad_kv_seqlen: Tensor | None = None,
        *,
        is_causal: Flag = 0,
        kv_num_heads: int | None = None,
        left_window_size: int = -1,
        q_num_heads: int | None = None,
        qk_matmul_output_mode: int = 0,
        right_window_size: int = -1,
        scale: float | None = None,
        softcap: float = 0.0,
        softmax_precision: int | None = None,
        outputs: int = 1,
    ) -> Tensor | tuple[Tensor, ...]:
        """Further outputs are the keys and the values, past ones included, and the scores at a chosen stage."""
        if qk_matmul_output_mode not in range(4):
            raise InputError(f"Attention expects qk_matmul_output_mode 0 to 3, not {qk_matmul_output_mode}.")
        queries = self._heads(q, q_num_heads)
        keys, values = self._heads(k, kv_num_heads), self._heads(v, kv_num_heads)
        fresh = keys.shape[2]
        if past_key is not None and past_value is not None:
            keys, values = self.concat(past_key, keys, axis=2), self.concat(past_value, values, axis=2)
        elif past_key is not None or past_value is not None:
            raise InputError("Attention expects past_key and past_value together.")
        batch, heads, length, _ = queries.shape

        raw = self._scores(queries, self._share_heads(keys, heads), scale)
        capped = self.mul(self.tanh(self.mul(raw, 1 / softcap)), softcap) if softcap > 0 else raw
        biases = [] if attn_mask is None else [self._mask_bias(attn_mask, raw)]
        reach = (left_window_size, 0 if is_causal else right_window_size)
        for visible in self._visible(raw, keys.shape[2] - fresh, nonpad_kv_seqlen, *reach):
            biases.append(self._mask_bias(visible, raw))
        biased = self.add(capped, self.sum(*biases)) if biases else capped
        weights = self.softmax(biased)
        if biases:  # a query that may see no key gives zeros
            weights = self.where(self.equal(self._over("max", biased, [3]), -math.inf), 0, weights)

        y = self._cast(self.matmul(weights, self._cast(self._share_heads(values, heads), weights.dtype)), q.dtype)
        if q.ndim == 3:
            y = self._reshape(self._permute(y, (0, 2, 1, 3)), (batch, length, heads * y.shape[3]))
        if outputs < 4:
            return y if outputs == 1 else (y, keys, values)[:outputs]
        return y, keys, values, self._cast((raw, capped, biased, weights)[qk_matmul_output_mode], q.dtype)

    def _scores(self, q: Tensor, k: Tensor, scale: float | None) -> Tensor:
        for x in q, k:
            check_float("Attention", x)
            check_rank("Attention", x, 2)
        turned = self._turn(self._widen(k))
        return self.mul(self.matmul(self._widen(q), turned), max(q.shape[-1], 1) ** -0.5 if scale is None else scale)

    def _heads(self, x: Tensor, heads: int | None) -> Tensor:
        """As `(batch, heads, sequence, head size)`."""
        check_rank("Attention", x, 3, 4)
        if x.ndim == 4:
            return x
        if not heads or heads < 0 or x.shape[2] % heads:
            raise InputError(f"Attention expects a number of heads that divides {x.shape[2]}, not {heads}.")
        return self._permute(self._reshape(x, (*x.shape[:2], heads, x.shape[2] // heads)), (0, 2, 1, 3))

    def _share_heads(self, x: Tensor, heads: int) -> Tensor:
        if not x.shape[1] or heads % x.shape[1]:
            raise InputError(f"Attention cannot share {x.shape[1]} key heads among {heads} query heads.")
        return self._repeat(x, (1, heads // x.shape[1], 1, 1))

    def _mask_bias(self, mask: Tensor, scores: Tensor) -> Tensor:
        """What to add to the scores. Keys beyond the end of the mask are hidden."""
        if mask.dtype == BOOL:
            mask = self.where(mask, constant(0, scores.dtype), -math.inf)
        missing = larger(scores.shape[3] - mask.shape[-1], 0) if mask.ndim else 0
        bias = self._pad(self._cast(mask, scores.dtype), ((0, missing),), value=-math.inf)
        check_fits("Attention's mask", bias.shape, scores.shape)
        return bias

    def _visible(self, scores: Tensor, past: int, valid: Tensor | None, left: int, right: int) -> list[Tensor]:
        """The conditions on which a query sees a key. A negative reach is unbounded."""
        queries, keys = scores.shape[2:]
        key = self._positions(keys, INT32)
        query = self._positions(queries, INT32, 0, 2)
        conditions = []
        if valid is None:
            query = self.add(query, past)
        else:
            valid = self._reshape(self._cast(valid, INT32), (valid.size, 1, 1, 1))
            conditions.append(self.less(key, valid))
            query = self.add(query, self.sub(valid, queries))
        if 0 <= left < keys + queries:
            conditions.append(self.greater_or_equal(key, self.sub(query, left)))
        if 0 <= right < keys + queries:
            conditions.append(self.less_or_equal(key, self.add(query, right)))
        return conditions
