"""What RNN, GRU and LSTM share: activations, shapes, and the walk over time in each direction."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from pixelops import limits
from pixelops.ops.core.arguments import expect_shape, require, wide
from pixelops.ops.host.arrays import Array, floats, positions, zeros
from pixelops.ops.standard.elementwise import ROWS

Direction = Literal["forward", "reverse", "bidirectional"]
Function = Callable[[Array], Array]
Step = Callable[..., tuple[Array, ...]]  # from a time and the states to the new states, of which the first is output

ROW_ACTIVATIONS = "relu tanh sigmoid softsign softplus elu leaky_relu thresholded_relu hard_sigmoid"
# By lower-case name: the defaults of the alpha and beta that it takes, and the function of x, alpha and beta.
ACTIVATIONS: dict[str, tuple[tuple[float, ...], Callable[..., Any]]] = {
    **{
        row.formula.name.lower(): (tuple(row.defaults.values()), row.formula.numpy)
        for row in map(ROWS.__getitem__, ROW_ACTIVATIONS.split())
    },
    "affine": ((1.0, 0.0), lambda x, alpha, beta: alpha * x + beta),
    "scaledtanh": ((1.0, 1.0), lambda x, alpha, beta: alpha * np.tanh(beta * x)),
}


def with_parameters(function: Callable[..., Array], *parameters: float) -> Function:
    return (lambda x: function(x, *parameters)) if parameters else function


class Recurrence:
    """One call of a recurrent operator. `x` is (time, batch, features), whatever the layout."""

    def __init__(self, x: Array, hidden: int, direction: Direction, layout: int, clip: float | None) -> None:
        expect_shape("x", x, *(("batch", "time") if layout else ("time", "batch")), "features")
        require(layout in (0, 1), f"Expected layout 0 or 1, not {layout}.")
        self.x, self.dtype = floats(x).swapaxes(0, layout), x.dtype
        limits.check("STEPS", len(self.x), "steps in time")
        self.hidden, self.layout, self.clip = hidden, layout, clip
        self.backwards = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]

    def per_direction(self, name: str, given: Array | None, *shape: int) -> Array:
        """An input with one entry for each direction, or zeros if it is absent."""
        shape = (len(self.backwards), *shape)
        expect_shape(name, given, *shape)
        return zeros(shape, self.x.dtype) if given is None else wide(given)

    def weights(self, w: Array, r: Array, gates: int) -> tuple[Array, Array]:
        """The input and the recurrent weights, turned to multiply from the right."""
        w = self.per_direction("w", w, gates * self.hidden, self.x.shape[2])
        r = self.per_direction("r", r, gates * self.hidden, self.hidden)
        return w.swapaxes(1, 2), r.swapaxes(1, 2)

    def biases(self, b: Array | None, gates: int) -> list[Array]:
        return np.split(self.per_direction("b", b, 2 * gates * self.hidden), 2, 1)

    def activations(
        self, names: list[str] | None, alphas: list[float] | None, betas: list[float] | None, *defaults: str
    ) -> list[list[Function]]:
        """The functions of each direction. Each takes the next alpha and beta only if it has a use for them."""
        each, total = len(defaults), len(defaults) * len(self.backwards)
        names = names or list(defaults) * len(self.backwards)
        require(len(names) >= total, f"Expected {total} activations, not {names}.")
        supplies = iter(alphas or ()), iter(betas or ())
        functions: list[Function] = []
        for name in names[:total]:
            require(name.lower() in ACTIVATIONS, f"Expected activations among {list(ACTIVATIONS)}, not {name!r}.")
            usual, function = ACTIVATIONS[name.lower()]
            functions.append(with_parameters(function, *map(next, supplies, usual)))
        return [functions[start : start + each] for start in range(0, total, each)]

    def clipped(self, x: Array) -> Array:
        return x if self.clip is None else x.clip(-self.clip, self.clip)

    def run(self, steps: Sequence[Step], sequence_lens: Array | None, **initial: Array | None) -> tuple[Array, ...]:
        """Every output, then each final state. Past its length an item keeps its states and outputs zeros."""
        time, batch = self.x.shape[:2]
        expect_shape("sequence_lens", sequence_lens, batch)
        lengths = np.full(batch, time) if sequence_lens is None else positions(sequence_lens, time + 1, from_end=False)
        running, shortest = (np.arange(time)[:, None] < lengths)[..., None], lengths.min(initial=time)
        starts = [self._initial(name, given) for name, given in initial.items()]
        y = zeros((time, len(steps), batch, self.hidden), self.dtype)
        finals = np.empty((len(starts), *y.shape[1:]), self.dtype)
        for side, (step, backwards) in enumerate(zip(steps, self.backwards, strict=True)):
            states = tuple(start[side] for start in starts)
            for t in range(time)[:: -1 if backwards else 1]:
                new = step(t, *states)
                states = new if t < shortest else tuple(np.where(running[t], new, states))
                y[t, side] = states[0]
            finals[:, side] = np.where(lengths[:, None] > 0, states, 0)  # as in onnxruntime
        np.copyto(y, y.dtype.type(0), where=~running[:, None])
        return (y.transpose(2, 0, 1, 3), *finals.swapaxes(1, 2)) if self.layout else (y, *finals)

    def _initial(self, name: str, given: Array | None) -> Array:
        swapped = given.swapaxes(0, self.layout) if given is not None and given.ndim == 3 else given
        return self.per_direction(name, swapped, self.x.shape[1], self.hidden)
