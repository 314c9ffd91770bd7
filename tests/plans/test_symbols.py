"""Whatever is worked out with open sizes holds for all inputs that pass the guards."""

import math
import operator
import random

import numpy as np
import pytest

from pixelops.support import sizes
from pixelops.support.symbols import Symbols

PLAIN = {sizes.larger: max, sizes.smaller: min}
STEPS = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.floordiv, operator.mod, *PLAIN]
STEPS += [operator.lt, operator.le, operator.eq, operator.ne, operator.ge, min, lambda a, b: abs(a)]
STEPS += [lambda a, b: math.floor(a * 0.7), lambda a, b: math.ceil(a / 3), lambda a, b: 1 << abs(a).bit_length()]


def program(seed, inputs, plain):
    dice, values = random.Random(seed), list(inputs)
    for _ in range(10):
        step, a = dice.choice(STEPS), dice.choice(values)
        b = dice.choice([dice.choice(values), dice.choice([-3, -1, 0, 1, 2, 3, 4, 6, 8])])
        try:
            values.append((PLAIN.get(step, step) if plain else step)(*dice.sample([a, b], 2)) + 0)
        except ZeroDivisionError:
            values.append(7)
    return values


@pytest.mark.parametrize("batch", range(4))
def test_random_arithmetic(batch):
    served = 0
    for seed in range(500 * batch, 500 * batch + 500):
        dice = random.Random(-seed)
        symbols = Symbols([dice.randint(2, 9), dice.randint(2, 9)])
        slots = list(map(symbols.slot, program(seed, map(symbols.open, range(2)), plain=False)))
        tape = symbols.tape()
        assert tape.evaluate(symbols.inputs) is not None
        for inputs in ([dice.randint(0, 12), dice.randint(0, 40)] for _ in range(30)):
            if (values := tape.evaluate(inputs)) is not None:
                assert [values[slot] for slot in slots] == program(seed, inputs, plain=True), (seed, inputs)
                served += 1
    assert served > 3000


@pytest.mark.parametrize("use", [int, float, range, np.array, np.zeros, lambda n: [0] * n, lambda n: np.arange(9) + n])
def test_whatever_needs_the_number_pins_it(use):
    symbols = Symbols([6])
    use(symbols.open(0) + 1)
    assert symbols.tape().evaluate([6]) and not symbols.tape().evaluate([7])


def test_the_usual_shape_arithmetic_needs_no_guard():
    symbols = Symbols([6, 9])
    height, width = map(symbols.open, range(2))
    assert sizes.same((height + 2 - 3) // 1 + 1, height)
    assert (height + 1) * width * 64 // ((height + 1) * width) == 64 and 8 * width % 4 == 0 and height > 1
    assert symbols.tape().evaluate([2, 1001])
