"""The optimiser."""

import itertools

import torch


class Soap(torch.optim.Optimizer):
    """Adam in the eigenbasis of each matrix's gradient covariances (SOAP, Vyas et al. 2024).

    Neighbouring pixels and colour channels are so alike that plain Adam needs many times the steps.
    """

    def __init__(self, matrices, lr):
        super().__init__(matrices, {"lr": lr})
        self.count = 0

    @torch.no_grad()
    def step(self):
        self.count += 1
        (group,) = self.param_groups
        for matrix in group["params"]:
            self._average(matrix, "rows", matrix.grad @ matrix.grad.T, 0.01)
            self._average(matrix, "columns", matrix.grad.T @ matrix.grad, 0.01)
        if self.count < 20 or self.count % 40 == 0:
            self.find_bases()
        for matrix in group["params"]:
            left, right = self.state[matrix]["rows basis"], self.state[matrix]["columns basis"]
            mean = left.T @ self._average(matrix, "mean", matrix.grad, 0.05) @ right
            variance = self._average(matrix, "variance", (left.T @ matrix.grad @ right).square(), 0.01)
            matrix -= group["lr"] * (left @ (mean / (variance.sqrt() + 1e-12)).clamp(-3, 3) @ right.T)

    def find_bases(self):
        """In place, so that a recorded CUDA graph of `step` sees them."""
        for state, side in itertools.product(self.state.values(), ("rows", "columns")):
            basis = torch.linalg.eigh(state[side].cpu().double()).eigenvectors.float()
            state.setdefault(f"{side} basis", torch.empty_like(state[side])).copy_(basis)

    def _average(self, matrix, name, value, rate):
        state = self.state[matrix]
        if name not in state:
            state[name] = value.clone()
        return state[name].lerp_(value, rate)
