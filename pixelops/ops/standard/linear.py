"""Matrix products."""

from __future__ import annotations

from pixelops.ops.core.arguments import broadcast, check_fits, check_kind, check_rank, common_dtype
from pixelops.ops.core.registry import OWN, operator
from pixelops.ops.standard.reductions import Reductions
from pixelops.support.errors import InputError
from pixelops.support.tensor import Tensor


class Linear(Reductions):
    @operator("MatMul")
    def matmul(self, a: Tensor, b: Tensor) -> Tensor:
        check_kind("MatMul", common_dtype("MatMul", (a, b)), "fiu")
        if not a.ndim or not b.ndim or a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
            raise InputError(f"MatMul cannot multiply shapes {a.shape} and {b.shape}: the inner sizes must agree.")
        rank = max(a.ndim, b.ndim, 2)
        left = self._to_rank(a, rank)
        right = self._to_rank(self._reshape(b, (b.size, 1)) if b.ndim == 1 else b, rank)
        broadcast("MatMul's batch", left.shape[:-2], right.shape[:-2])
        vectors = [axis for axis, operand in ((rank - 2, a), (rank - 1, b)) if operand.ndim == 1]
        return self._drop_axes(self._matmul(left, right), vectors)

    @operator("MatMul2D", domain=OWN)
    def matmul2d(self, a: Tensor, b: Tensor, *, transpose_a: int = False, transpose_b: int = False) -> Tensor:
        for matrix in a, b:
            check_rank("MatMul2D", matrix, 2, 2)
        return self.matmul(self._turn(a) if transpose_a else a, self._turn(b) if transpose_b else b)

    @operator("Gemm")
    def gemm(
        self,
        a: Tensor,
        b: Tensor,
        c: Tensor | None = None,
        *,
        alpha: float = 1.0,
        beta: float = 1.0,
        trans_a: int = 0,
        trans_b: int = 0,
    ) -> Tensor:
        check_rank("Gemm's B", b, 2, 2)
        y = self.matmul(self._turn(a) if trans_a else a, self._turn(b) if trans_b else b)
        widen = self._as_float if alpha % 1 or beta % 1 else self._widen
        y = widen(y) if alpha == 1 else self.mul(widen(y), alpha)
        if c is not None and beta != 0:
            check_fits("Gemm's C", c.shape, y.shape)
            y = self.add(y, widen(c) if beta == 1 else self.mul(widen(c), beta))
        return self._cast(y, a.dtype)

    @operator("Dense", domain=OWN)
    def dense(self, x: Tensor, w: Tensor, b: Tensor | None = None) -> Tensor:
        y = self.matmul(x, w)
        return y if b is None else self.add(y, b)

    def _turn(self, x: Tensor) -> Tensor:
        """Swap the last two axes, if there are two."""
        axes = range(x.ndim)
        return self._permute(x, (*axes[:-2], *reversed(axes[-2:])))
