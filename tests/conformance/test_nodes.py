"""Every node test on both devices. `-k "cpu and conv"` picks some."""

import pytest
from tests.conformance.expected import NOT_STRICT, REFUSED

from pixelops.errors import FallbackError, PixelOpsError
from tests.conformance.cases import CASES, check, is_float32_override, is_random, on_plain_tensors, unpacked

FLOAT32_OVERRIDES = [name for name, case in CASES.items() if is_float32_override(case)]


@pytest.mark.parametrize("name", [name for name in CASES if name not in REFUSED])
def test_node(name, ops):
    check(CASES[name], ops)


@pytest.mark.parametrize("name", REFUSED)
def test_refusal_names_the_operator(name, ops):
    with pytest.raises(PixelOpsError, match=CASES[name].model.graph.node[0].op_type):
        check(CASES[name], ops)


@pytest.mark.parametrize("name", [name for name in FLOAT32_OVERRIDES if name not in NOT_STRICT])
def test_override_runs_in_shaders(name, gpu):
    case, before = CASES[name], gpu.draws
    check(case, gpu, strict=True)
    inputs, outputs = map(unpacked, case.data_sets[0])
    assert gpu.draws > before or not inputs[0].size or not outputs[0].size


@pytest.mark.parametrize("name", NOT_STRICT)
def test_override_falls_back(name, gpu):
    with pytest.raises(FallbackError):
        check(CASES[name], gpu, strict=True)


def test_enough_cases_are_held_to_their_answers():
    held = [name for name, case in CASES.items() if on_plain_tensors(case) and not is_random(case)]
    assert len(set(held) - set(REFUSED)) >= 1900


def test_nearly_all_overrides_are_held_to_strict():
    assert set(NOT_STRICT) <= set(FLOAT32_OVERRIDES)
    assert len(NOT_STRICT) <= len(FLOAT32_OVERRIDES) // 100
