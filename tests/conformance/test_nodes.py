"""Every node test on both devices. `-k "cpu and conv"` picks some."""

from dataclasses import replace

import numpy as np
import onnx
import pytest

from pixelops.cpu.ops import CPUOps
from pixelops.ops.core.registry import OPERATORS
from pixelops.support.errors import PixelOpsError
from tests.conformance.cases import CASES, check, is_float32_override, is_random, on_plain_tensors
from tests.conformance.expected import REFUSED, WIDER_RTOL

PASSING = [name for name in CASES if name not in REFUSED | WIDER_RTOL]
STRICT = [name for name in PASSING if is_float32_override(CASES[name])]


@pytest.mark.parametrize("name", PASSING)
def test_on_cpu(name, cpu):
    check(CASES[name], cpu)


@pytest.mark.parametrize("name", [name for name in PASSING if name not in STRICT])
def test_on_gpu(name, gpu):
    check(CASES[name], gpu)


@pytest.mark.parametrize("name", STRICT)
def test_strictly_on_gpu(name, gpu):
    case, before = CASES[name], gpu.draws
    check(case, gpu, strict=True)
    (x, *_), (y, *_) = case.data_sets[0]
    nothing_to_draw = not x.size or not y.size or np.array_equal(x, y)
    assert gpu.draws > before or nothing_to_draw


@pytest.mark.parametrize("name", REFUSED)
def test_refusal_names_the_operator(name, ops):
    with pytest.raises(PixelOpsError, match=CASES[name].model.graph.node[0].op_type):
        check(CASES[name], ops)


@pytest.mark.parametrize("name", WIDER_RTOL)
def test_within_a_wider_tolerance(name, ops):
    check(replace(CASES[name], rtol=WIDER_RTOL[name]), ops)


def test_enough_cases_are_held_to_their_recorded_answers():
    assert sum(on_plain_tensors(CASES[name]) and not is_random(CASES[name]) for name in PASSING) >= 1900


def test_nearly_all_float32_overrides_are_held_to_strict():
    assert len(STRICT) >= 0.99 * sum(map(is_float32_override, CASES.values()))


def test_every_standard_operator_is_a_method():
    for schema in onnx.defs.get_all_schemas():
        assert schema.domain or callable(getattr(CPUOps, OPERATORS["", schema.name].method))
