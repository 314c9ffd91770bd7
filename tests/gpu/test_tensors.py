"""What users may rely on in tensors, and what repeated work may cost."""

import gc

import numpy as np
import pytest

from benchmarks.graphs import build
from pixelops import CPUOps, GPUPixelOps, InferenceSession
from pixelops.support.errors import DeviceError, InputError
from pixelops.support.tensor import constant
from tests.devices import poisoned_ops
from tests.floor.drivers import FLOOR

X = np.random.default_rng(0).standard_normal((1, 5, 6, 7), np.float32)
W = np.random.default_rng(1).standard_normal((5, 5, 3, 3), np.float32)


def test_an_operator_gives_a_gpu_tensor_drawn_by_a_shader(gpu):
    before = gpu.draws
    y = gpu.relu(X)
    assert isinstance(gpu, CPUOps)
    assert (y.shape, y.dtype, y.device_type) == (X.shape, np.float32, "gpu")
    np.testing.assert_array_equal(np.asarray(y), np.maximum(X, 0))
    assert gpu.draws == before + 1


@pytest.mark.parametrize("capture", ["tensor", "neg"])
def test_inputs_are_captured_at_the_call(gpu, capture):
    x = X.copy()
    y = getattr(gpu, capture)(x)
    x[:] = 0
    np.testing.assert_array_equal(np.abs(y.numpy()), np.abs(X))


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_tensor_never_changes(gpu, precision):
    ops = GPUPixelOps(precision=precision, pool=gpu.pool)
    drawn, fused = ops.conv(X, W), ops.exp(X)
    first = drawn.numpy(), fused.numpy()
    drawn.numpy()[:] = 0
    for scale in range(3):
        ops.conv(X * scale, W).numpy()
        ops.finish()
        ops.reset_allocator()
    np.testing.assert_array_equal(drawn.numpy(), first[0])
    np.testing.assert_array_equal(fused.numpy(), first[1])


@pytest.mark.parametrize("dtype", ["float16", "bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"])
def test_each_dtype_crosses_the_bus_whole(gpu, dtype):
    x = (np.arange(-300, 721) if dtype[0] != "u" else np.arange(1021)).astype(dtype).reshape(1, -1)
    y = gpu.transpose(gpu.tensor(x))
    assert y.device_type == "gpu"
    np.testing.assert_array_equal(y.numpy(), x.T, strict=True)


def test_a_stored_scalar_serves_every_lane(gpu):
    total = gpu.reduce_sum(X, keepdims=0)
    gpu.finish()
    np.testing.assert_allclose(gpu.mul(X, total).numpy(), X * X.sum(), rtol=1e-5)


def test_half_precision_keeps_statistics_in_float32(gpu):
    half, x = GPUPixelOps(precision="fp16", pool=gpu.pool), np.tile(X * 2000, (1, 1, 9, 9))
    ones = np.ones(5, np.float32)
    for run in lambda ops: ops.instance_normalization(x, ones, ones), lambda ops: ops.lp_pool(x, kernel_shape=[2, 2]):
        want = run(CPUOps()).numpy()
        np.testing.assert_allclose(run(half).numpy(), want, atol=1e-2 * np.abs(want).max())


def test_half_precision_does_not_drift_and_keeps_whole_numbers(gpu):
    half, x = GPUPixelOps(precision="fp16", pool=gpu.pool), np.random.default_rng(0).uniform(1, 9, 4000).astype("f")
    y, whole = half.tensor(x), half.neg(np.arange(2049, dtype=np.float32))
    for _ in range(50):
        y = half.mul(y, 1.01)
        half.finish()
    assert 0 < abs(np.mean(y.numpy() / (x * 1.01**50)) - 1) < 2e-3
    np.testing.assert_array_equal(whole.numpy(), -np.arange(2049))


def test_a_repeated_call_plans_and_compiles_nothing(gpu):
    ops = GPUPixelOps(pool=gpu.pool)
    for scale in 1, 2, 3:
        y = ops.leaky_relu(ops.conv(X * scale, W * scale), alpha=0.5).numpy()
        np.testing.assert_allclose(y, CPUOps().leaky_relu(CPUOps().conv(X, W), alpha=0.5).numpy() * scale**2, atol=2e-4)
        if scale == 1:
            compiled = ops.engine.resources.programs.compiled
    assert (len(ops.engine.plans), ops.engine.resources.programs.compiled) == (1, compiled)


@pytest.mark.skipif(bool(FLOOR.limits), reason="in small textures, some sizes fold")
def test_a_picture_of_another_size_compiles_nothing(gpu):
    ops, model = GPUPixelOps(pool=gpu.pool), build("compact")
    for value in model.graph.input[0], model.graph.output[0]:
        for dim in value.type.tensor_type.shape.dim[2:]:
            dim.Clear()
    session, counts = InferenceSession(model, ops=ops, strict=True), set()
    for size in (64, 64), (61, 83), (90, 50):
        assert session.run(None, {"input": np.ones((1, 3, *size), np.float32)})[0].shape[2] == 2 * size[0]
        counts.add(ops.engine.resources.programs.compiled)
    assert len(counts) == 1


def test_dropped_tensors_give_their_textures_back():
    ops = poisoned_ops()

    def textures():
        for _ in range(5):
            ops.conv(ops.tensor(X), constant(W)).numpy()
        return sum(
            getattr(item, "context", None) is ops.pool.context
            for item in gc.get_objects()
            if type(item).__name__ == "Texture"
        )

    assert 0 < textures() == textures()


def test_a_tensor_that_dies_in_a_reference_cycle_leaves_a_sound_texture():
    ops = poisoned_ops()
    for _ in range(3):
        cycle = [ops.tensor(X)]
        cycle.append(cycle)
        del cycle
        gc.collect()
        np.testing.assert_array_equal(ops.neg(ops.tensor(X)).numpy(), -X)


def test_an_index_out_of_range_is_an_error_even_when_a_shader_computed_it(gpu):
    table = np.arange(5, dtype=np.float32)
    np.testing.assert_array_equal(gpu.gather(table, gpu.neg(np.int32([5, -4]))).numpy(), [0, 4])
    for wrong in 6, -5:
        with pytest.raises(InputError, match="out of range"):
            gpu.exp(gpu.gather(table, gpu.neg(np.int32([1, wrong])))).numpy()


def test_a_tensor_from_another_device_is_refused_and_can_be_moved(gpu):
    with GPUPixelOps() as other:
        x = other.relu(X)
        with pytest.raises(InputError, match="another GPUPixelOps"):
            gpu.neg(x)
        moved = gpu.tensor(x)
    np.testing.assert_array_equal(moved.numpy(), np.maximum(X, 0))
    with pytest.raises(DeviceError, match="closed"):
        x.numpy()
