import numpy as np
import pytest

from tests.host.oracle import agree, codes, f32, i64, normal


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize(("axis", "k"), [(0, 4), (1, 1), (1, 17), (-1, 2), (1, 0)])
def test_top_k_breaks_ties_by_index(cpu, rng, dtype, largest, axis, k):
    agree(cpu, "TopK", rng.integers(-3, 4, (4, 40, 3)).astype(dtype), i64([k]), axis=axis, largest=largest)


def test_top_k_of_extreme_values(cpu):
    assert cpu.top_k(i64([-(2**63), 2**63 - 1, 2**63 - 2]), [3])[1].numpy().tolist() == [1, 2, 0]
    assert cpu.top_k(f32([1, np.nan, -np.inf, 3]), [3])[1].numpy().tolist() == [1, 3, 0]


@pytest.mark.parametrize("options", [{}, {"axis": 0}, {"axis": -2}], ids=str)
@pytest.mark.parametrize("sorted", [0, 1])
@pytest.mark.parametrize("values", [f32([2, -1]), np.array(["pear", "fig"], object)], ids=["numbers", "strings"])
def test_unique(cpu, rng, options, sorted, values):
    agree(cpu, "Unique", rng.choice(values, (9, 3, 1)), sorted=sorted, **options)


@pytest.mark.parametrize(
    ("batch_dims", "shape"), [(0, (3,)), (0, (5, 2, 2)), (1, (2, 6, 2)), (2, (2, 3, 1)), (0, (0, 2))]
)
def test_gather_nd(cpu, rng, batch_dims, shape):
    agree(cpu, "GatherND", normal(rng, 2, 3, 4, 5), rng.integers(-2, 2, shape), batch_dims=batch_dims)


@pytest.mark.parametrize("reduction", ["add", "mul", "max", "min"])
def test_scatters_combine_repeated_indices(cpu, rng, reduction):
    data, along, tuples = normal(rng, 3, 4, 5), rng.integers(-4, 4, (2, 9, 4)), rng.integers(-3, 3, (4, 5, 2))
    agree(cpu, "ScatterElements", data, along, normal(rng, 2, 9, 4), axis=1, reduction=reduction)
    agree(cpu, "ScatterND", data, tuples, normal(rng, 4, 5, 5), reduction=reduction)


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.uint64])
def test_integer_mean_is_floored_and_does_not_overflow(cpu, rng, dtype):
    data, updates = codes(rng, dtype, 2), codes(rng, dtype, 300)
    mean = cpu.scatter_elements(data, np.zeros(300, np.int64), updates, reduction="mean")
    assert mean.numpy().tolist() == [(int(data[0]) + sum(updates.tolist())) // 301, int(data[1])]


def test_circular_cache_wraps(cpu, rng):
    inputs = normal(rng, 3, 2, 5, 4), normal(rng, 3, 2, 3, 4), i64([0, 4, 13])
    agree(cpu, "TensorScatter", *inputs, mode="circular", reference=True)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_one_hot_leaves_indices_out_of_range_off(cpu, rng, axis):
    agree(cpu, "OneHot", rng.integers(-7, 7, (3, 8)), i64(4), f32([-1, 5]), axis=axis)


@pytest.mark.parametrize("shape", [(7,), (2, 3, 4), (2, 0)], ids=str)
def test_non_zero_and_compress(cpu, rng, shape):
    x = f32(rng.integers(0, 2, shape))
    agree(cpu, "NonZero", x)
    agree(cpu, "Compress", x, np.array([False, True, True]), axis=0)


@pytest.mark.parametrize("time_axis", [0, 1])
def test_reverse_sequence(cpu, rng, time_axis):
    x = normal(rng, 5, 3, 2).swapaxes(0, time_axis)
    agree(cpu, "ReverseSequence", x, i64([5, 1, 3]), time_axis=time_axis, batch_axis=1 - time_axis)


@pytest.mark.parametrize("bounds", [i64([9, -4, -3]), i64([3, 1, 1]), f32([0, 1, 0.1]), f32([0.3, 0.9, 0.2])], ids=str)
def test_range(cpu, bounds):
    agree(cpu, "Range", *bounds)


def test_range_of_large_integers_is_exact(cpu):
    assert cpu.range(2**60, 2**60 + 3, 1).numpy().tolist() == [2**60, 2**60 + 1, 2**60 + 2]
