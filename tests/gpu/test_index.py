"""The index algebra against Python's integers."""

from hypothesis import given, settings
from hypothesis import strategies as st

from pixelops.gpu.texels.index import Index, Variable, ravel, unravel

COUNTS = {"a": 3, "b": 4, "c": 50}


def value_of(index, values):
    def atom_value(atom):
        if isinstance(atom, Variable):
            return values[atom.name]
        dividend = value_of(atom.dividend, values)
        assert dividend >= 0, "GLSL leaves negative division undefined"
        return divmod(dividend, atom.divisor)[atom.remainder]

    return index.offset + sum(atom_value(atom) * factor for atom, factor in index.terms)


steps = st.one_of(
    st.tuples(st.sampled_from(["*", "//", "%"]), st.sampled_from([1, 2, 3, 4, 6, 8, 12, 32])),
    st.tuples(st.just("+"), st.integers(-9, 40)),
    st.tuples(st.just("variable"), st.sampled_from(sorted(COUNTS))),
    st.tuples(st.just("reverse"), st.integers(0, 60)),
)


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.fixed_dictionaries({name: st.integers(0, count - 1) for name, count in COUNTS.items()}), st.lists(steps))
def test_simplifying_keeps_the_value_and_its_bounds(values, program):
    index, expected = Index.variable("c", COUNTS["c"]), values["c"]
    for step, operand in program:
        if step == "variable":
            index, expected = index + Index.variable(operand, COUNTS[operand]), expected + values[operand]
        elif step == "reverse":
            index, expected = index * -1 + operand, operand - expected
        elif step == "+":
            index, expected = index + operand, expected + operand
        elif step == "*":
            index, expected = index * operand, expected * operand
        elif expected >= 0:
            index, expected = (divmod(number, operand)[step == "%"] for number in (index, expected))
        assert value_of(index, values) == expected
        assert index.low <= expected <= index.high


def test_lanes_of_a_split_axis_stay_in_one_texel():
    slices = Index.variable("s", 24)
    texels = {ravel(unravel(slices * 4 + lane, (3, 32))[1:], (32,)) // 4 for lane in range(4)}
    assert texels == {slices % 8}
