"""RNN, GRU and LSTM."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from pixelops.ops.core.arguments import Flag, expect_shape
from pixelops.ops.core.primitives import Primitives
from pixelops.ops.core.registry import MICROSOFT, host_operator
from pixelops.ops.host.arrays import Array
from pixelops.ops.host.quantized import centred, exact_product, quantized_dynamically
from pixelops.ops.host.recurrence import Direction, Function, Recurrence, Step

Product = Callable[[int, Array], Array]  # multiplies by the weights of one direction


def hidden_of(r: Array, axis: int, hidden_size: int | None) -> int:
    expect_shape("r", r, "directions", "rows", "columns")
    return hidden_size or r.shape[axis]


def times(weights: Array, side: int, x: Array) -> Array:
    if x.ndim == 2:
        return x @ weights[side]
    return np.tensordot(x, weights[side], 1)


def quantized_product(name: str, w: Array, scale: Array, zero_point: Array) -> Product:
    """Multiplication by 8-bit weights, of a float input that is quantised for the purpose."""
    for part, given in (("scale", scale), ("zero_point", zero_point)):
        expect_shape(f"{name}_{part}", given, *(len(w), w.shape[2])[: max(given.ndim, 1)])
    weights = centred(w, zero_point.reshape(len(w), 1, -1))

    def product(side: int, x: Array) -> Array:
        codes, x_scale, x_zero_point = quantized_dynamically(x)
        total = exact_product(np.matmul, centred(codes, x_zero_point), weights[side], w.shape[1])
        return total.astype(np.float32) * (x_scale * scale[side])

    return product


def lstm_steps(
    call: Recurrence,
    by_w: Product,
    by_r: Product,
    b: Array | None,
    p: Array | None,
    functions: list[list[Function]],
    input_forget: int,
) -> list[Step]:
    input_bias, state_bias = call.biases(b, 4)
    peepholes = call.per_direction("p", p, 3 * call.hidden).reshape(-1, 3, 1, call.hidden)

    def step(side: int, inputs: Array, t: int, h: Array, c: Array) -> tuple[Array, Array]:
        gate, cell, output = functions[side]
        sums = (inputs[t] + by_r(side, h)).reshape(-1, 4, call.hidden).swapaxes(0, 1)  # input, output, forget, cell
        i, o, f = gate(call.clipped(sums[:3] if p is None else sums[:3] + peepholes[side] * c))
        c = (1 - i if input_forget else f) * c + i * cell(call.clipped(sums[3]))
        if p is not None:  # the output gate looks at the new cell
            o = gate(call.clipped(sums[1] + peepholes[side, 1] * c))
        return o * output(c), c

    return [partial(step, side, by_w(side, call.x) + bias) for side, bias in enumerate(input_bias + state_bias)]


class Recurrent(Primitives):
    @host_operator("RNN")
    def rnn(
        self,
        x: Array,
        w: Array,
        r: Array,
        b: Array | None = None,
        sequence_lens: Array | None = None,
        initial_h: Array | None = None,
        *,
        activation_alpha: list[float] | None = None,
        activation_beta: list[float] | None = None,
        activations: list[str] | None = None,
        clip: float | None = None,
        direction: Direction = "forward",
        hidden_size: int | None = None,
        layout: Flag = 0,
    ) -> tuple[Array, ...]:
        """A plain recurrent layer. Gives every output, and the last."""
        call = Recurrence(x, hidden_of(r, 2, hidden_size), direction, layout, clip)
        functions = call.activations(activations, activation_alpha, activation_beta, "Tanh")
        (w, r), (input_bias, state_bias) = call.weights(w, r, 1), call.biases(b, 1)

        def step(side: int, inputs: Array, t: int, h: Array) -> tuple[Array]:
            return (functions[side][0](call.clipped(inputs[t] + h @ r[side])),)

        steps = [
            partial(step, side, times(w, side, call.x) + bias) for side, bias in enumerate(input_bias + state_bias)
        ]
        return call.run(steps, sequence_lens, initial_h=initial_h)

    @host_operator("GRU")
    def gru(
        self,
        x: Array,
        w: Array,
        r: Array,
        b: Array | None = None,
        sequence_lens: Array | None = None,
        initial_h: Array | None = None,
        *,
        activation_alpha: list[float] | None = None,
        activation_beta: list[float] | None = None,
        activations: list[str] | None = None,
        clip: float | None = None,
        direction: Direction = "forward",
        hidden_size: int | None = None,
        layout: Flag = 0,
        linear_before_reset: int = 0,
    ) -> tuple[Array, ...]:
        """Gated recurrent units. Gives every output, and the last."""
        call = Recurrence(x, hidden_of(r, 2, hidden_size), direction, layout, clip)
        functions = call.activations(activations, activation_alpha, activation_beta, "Sigmoid", "Tanh")
        (w, r), (input_bias, state_bias) = call.weights(w, r, 3), call.biases(b, 3)
        gates, proposal = slice(2 * call.hidden), slice(2 * call.hidden, None)

        def step(side: int, inputs: Array, t: int, h: Array) -> tuple[Array]:
            def recalled(state: Array, part: slice) -> Array:
                return state @ r[side, :, part] + state_bias[side, part]

            gate, output = functions[side]
            opened = gate(call.clipped(inputs[t, :, gates] + recalled(h, gates)))
            keep, reset = opened[:, : call.hidden], opened[:, call.hidden :]
            past = reset * recalled(h, proposal) if linear_before_reset else recalled(reset * h, proposal)
            return ((1 - keep) * output(call.clipped(inputs[t, :, proposal] + past)) + keep * h,)

        steps = [partial(step, side, times(w, side, call.x) + bias) for side, bias in enumerate(input_bias)]
        return call.run(steps, sequence_lens, initial_h=initial_h)

    @host_operator("LSTM")
    def lstm(
        self,
        x: Array,
        w: Array,
        r: Array,
        b: Array | None = None,
        sequence_lens: Array | None = None,
        initial_h: Array | None = None,
        initial_c: Array | None = None,
        p: Array | None = None,
        *,
        activation_alpha: list[float] | None = None,
        activation_beta: list[float] | None = None,
        activations: list[str] | None = None,
        clip: float | None = None,
        direction: Direction = "forward",
        hidden_size: int | None = None,
        input_forget: Flag = 0,
        layout: Flag = 0,
    ) -> tuple[Array, ...]:
        """Long short-term memory. Gives every output, the last, and the last cell."""
        call = Recurrence(x, hidden_of(r, 2, hidden_size), direction, layout, clip)
        functions = call.activations(activations, activation_alpha, activation_beta, "Sigmoid", "Tanh", "Tanh")
        w, r = call.weights(w, r, 4)
        steps = lstm_steps(call, partial(times, w), partial(times, r), b, p, functions, input_forget)
        return call.run(steps, sequence_lens, initial_h=initial_h, initial_c=initial_c)

    @host_operator("DynamicQuantizeLSTM", domain=MICROSOFT)
    def dynamic_quantize_lstm(
        self,
        x: Array,
        w: Array,
        r: Array,
        b: Array | None,
        sequence_lens: Array | None,
        initial_h: Array | None,
        initial_c: Array | None,
        p: Array | None,
        w_scale: Array,
        w_zero_point: Array,
        r_scale: Array,
        r_zero_point: Array,
        *,
        activation_alpha: list[float] | None = None,
        activation_beta: list[float] | None = None,
        activations: list[str] | None = None,
        clip: float | None = None,
        direction: Direction = "forward",
        hidden_size: int | None = None,
        input_forget: Flag = 0,
    ) -> tuple[Array, ...]:
        """`lstm` with transposed 8-bit weights."""
        call = Recurrence(x, hidden_of(r, 1, hidden_size), direction, 0, clip)
        functions = call.activations(activations, activation_alpha, activation_beta, "Sigmoid", "Tanh", "Tanh")
        by_w = quantized_product("w", call.per_direction("w", w, x.shape[2], 4 * call.hidden), w_scale, w_zero_point)
        by_r = quantized_product("r", call.per_direction("r", r, call.hidden, 4 * call.hidden), r_scale, r_zero_point)
        steps = lstm_steps(call, by_w, by_r, b, p, functions, input_forget)
        return call.run(steps, sequence_lens, initial_h=initial_h, initial_c=initial_c)
