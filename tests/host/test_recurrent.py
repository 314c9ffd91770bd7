import numpy as np
import pytest

from tests.host.oracle import MICROSOFT, agree, codes, f32, normal

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
FUNCTIONS = {"RNN": 1, "GRU": 2, "LSTM": 3}
TIME, BATCH, FEATURES, HIDDEN = 6, 4, 3, 5


def inputs_of(rng, op_type, sides=1, lengths=None):
    rows = GATES[op_type] * HIDDEN
    x, w, r = normal(rng, TIME, BATCH, FEATURES), normal(rng, sides, rows, FEATURES), normal(rng, sides, rows, HIDDEN)
    inputs = [x, w / 2, r / 3, normal(rng, sides, 2 * rows) / 2, lengths, normal(rng, sides, BATCH, HIDDEN)]
    return [*inputs, normal(rng, sides, BATCH, HIDDEN), normal(rng, sides, 3 * HIDDEN)] if op_type == "LSTM" else inputs


@pytest.mark.parametrize("op_type", GATES)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("lengths", [None, [6, 1, 4, 3], [2, 0, 5, 5]], ids=str)
def test_directions_and_lengths(cpu, rng, op_type, direction, lengths):
    inputs = inputs_of(rng, op_type, 1 + (direction == "bidirectional"), lengths and np.array(lengths, np.int32))
    agree(cpu, op_type, *inputs, direction=direction, hidden_size=HIDDEN)


@pytest.mark.parametrize(
    ("op_type", "options"),
    [
        *((op_type, {"clip": 0.4}) for op_type in GATES),
        ("GRU", {"linear_before_reset": 1}),
        ("GRU", {"linear_before_reset": 1, "clip": 0.4}),
        ("LSTM", {"input_forget": 1}),
        ("LSTM", {"activations": ["HardSigmoid", "Softsign", "Relu"]}),
        ("LSTM", {"activations": ["Sigmoid", "LeakyRelu", "Elu"], "activation_alpha": [0.3, 0.7]}),
        ("GRU", {"activations": ["Sigmoid", "ScaledTanh"], "activation_alpha": [0.3], "activation_beta": [2.0]}),
        ("GRU", {"activations": ["Sigmoid", "Affine"], "activation_alpha": [0.3], "activation_beta": [0.1]}),
        ("RNN", {"activations": ["ThresholdedRelu"], "activation_alpha": [0.2]}),
        ("RNN", {"activations": ["Softplus"]}),
    ],
    ids=str,
)
@pytest.mark.parametrize("given", [3, 8], ids=["bare", "full"])
def test_options(cpu, rng, op_type, options, given):
    agree(cpu, op_type, *inputs_of(rng, op_type)[:given], hidden_size=HIDDEN, **options)


@pytest.mark.parametrize("op_type", GATES)
def test_each_direction_has_its_own_activations(cpu, rng, op_type):
    activations = ["Sigmoid"] * FUNCTIONS[op_type] + ["Softsign"] * FUNCTIONS[op_type]
    inputs = inputs_of(rng, op_type, 2)
    agree(cpu, op_type, *inputs, direction="bidirectional", hidden_size=HIDDEN, activations=activations)


def test_batch_first_layout_transposes_inputs_and_outputs(cpu, rng):
    x, w, r, b, lengths, h, c, p = inputs_of(rng, "LSTM", 2, np.array([6, 1, 4, 3], np.int32))
    y, *states = agree(cpu, "LSTM", x, w, r, b, lengths, h, c, p, direction="bidirectional", hidden_size=HIDDEN)
    x, h, c = (array.swapaxes(0, 1) for array in (x, h, c))
    turned = cpu.lstm(x, w, r, b, lengths, h, c, p, direction="bidirectional", layout=1)
    for actual, expected in zip(turned, [y.transpose(2, 0, 1, 3), *(s.swapaxes(0, 1) for s in states)], strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_padding_does_not_reach_the_outputs(cpu, rng):
    x, *rest = inputs_of(rng, "GRU", 2, np.array([6, 1, 4, 3], np.int32))
    clean = cpu.gru(x, *rest, direction="bidirectional")
    x[1:, 1] = np.nan
    for actual, expected in zip(cpu.gru(x, *rest, direction="bidirectional"), clean, strict=True):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("per_column", [False, True])
def test_dynamically_quantized_lstm(cpu, rng, per_column):
    x, _, _, *rest = inputs_of(rng, "LSTM", 2)
    w, r = (codes(rng, np.int8, 2, rows, 4 * HIDDEN) // 2 for rows in (FEATURES, HIDDEN))
    shape = (2, 4 * HIDDEN) if per_column else (2,)
    scales, zeros = f32(rng.uniform(0.005, 0.01, (2, *shape))), np.zeros(shape, np.int8)
    inputs = x, w, r, *rest, scales[0], zeros, scales[1], zeros
    agree(cpu, "DynamicQuantizeLSTM", *inputs, domain=MICROSOFT, direction="bidirectional", hidden_size=HIDDEN)
