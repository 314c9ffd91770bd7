import pytest

from tests.floor.drivers import FLOOR
from tests.ops.faults import graphs, lanes, numbers, sizes, windows  # noqa: F401  (they register their cases)
from tests.ops.faults.cases import CASES
from tests.ops.graph import agree

ON_THE_CPU = {"int64_above_2_32"}
if FLOOR.limits:
    ON_THE_CPU.add("index_above_2_24")  # no texture is large enough


@pytest.mark.parametrize("name", CASES)
def test_fault(ops, name):
    case = CASES[name]
    model, feeds = case.build()
    options = {"rtol": case.rtol, "atol": case.atol, "oracle": case.oracle}
    agree(ops, model, feeds, *case.later(), strict=name not in ON_THE_CPU, **options)
