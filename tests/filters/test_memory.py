"""Main memory holds the input, the result and a few bands. The sizes are those of 100 megapixels, over 200."""

import tracemalloc

import numpy as np
import pytest

from pixelops import Filter
from pixelops.filters.tiling.lazy_pixels import LazyPixels
from pixelops.filters.tiling.runner import PictureRunner
from tests.filters.networks import GLOBAL, LOCAL, distance, photo, save
from tests.filters.support import noise

BODIES = {
    "x4": 's = Constant<value_floats=[1.0, 1.0, 4.0, 4.0]>() y = Resize<mode="nearest">(x, , s)',
    "x2": 'y = Resize<mode="nearest">(x, , twice)',
    "x1": "y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(x)",
    "tone": "m = GlobalAveragePool(x) y = Mean(x, m)",
    "mask": "y = ReduceMean<axes=[1]>(x)",
}


def models(folder, names, bodies=BODIES):
    return [save(folder, bodies[name], name=f"{name}.onnx") for name in names]


@pytest.mark.parametrize(
    ("names", "options", "channels"),
    [
        (["x4"], {}, 3),
        (["x2"], {}, 4),
        (["x4"], {"scale": 2}, 3),
        (["x2", "x1"], {}, 3),
        (["x1", "x2", "x2"], {}, 3),
        (["x2", "tone"], {}, 3),
        (["x2", "mask"], {"cutout": True}, 3),
        (["x2"], {"average": True}, 3),
    ],
)
def test_three_times_the_input_plus_the_output(cpu, tmp_path, monkeypatch, names, options, channels):
    held, values = [], PictureRunner.values

    def on_the_device(*arguments):
        """What NumPy needs for a tile stands for textures, and does not count."""
        held.append(tracemalloc.get_traced_memory()[1])
        try:
            return (yield from values(*arguments))
        finally:
            tracemalloc.reset_peak()

    monkeypatch.setattr(PictureRunner, "values", on_the_device)
    monkeypatch.setattr("pixelops.cpu.ops.RECYCLED_BYTES", 0)  # never touched, but counted
    monkeypatch.setattr("pixelops.media.frames.STRIP_PIXELS", 4000)
    monkeypatch.setattr("pixelops.filters.tiling.tile_sizes.LEAST_ADVANCE", 8)
    apply, pixels = Filter(models(tmp_path, names), ops=cpu, memory=2.5, **options), noise(700, 700, channels)
    pixels[..., 3:] = 255
    apply(pixels[:9, :9])  # traces the models
    tracemalloc.start()
    try:
        result = apply(pixels)
        held.append(tracemalloc.get_traced_memory()[1])
    finally:
        tracemalloc.stop()
    assert result.shape == apply.result_shape(pixels.shape)
    assert result.nbytes < pixels.nbytes + max(held) < 3 * pixels.nbytes + result.nbytes


@pytest.mark.parametrize("kind", LOCAL)
def test_averaging_in_bands_equals_averaging_the_whole(cpu, tmp_path, kind):
    model, pixels = save(tmp_path, LOCAL[kind][0]), np.tile(photo(233, 23), (3, 1, 1))
    banded = Filter(model, ops=cpu, average=True, memory=0.2, tile=400)(pixels)
    assert distance(banded, Filter(model, ops=cpu, average=True)(pixels)) <= 1


@pytest.mark.parametrize(
    ("names", "options"),
    [(["x2", "tone", "tone"], {"scale": 0.7}), (["x2", "mask"], {"cutout": True}), (["tone", "x2"], {"average": True})],
)
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_pictures_that_are_read_several_times(ops, tmp_path, names, options, dtype):
    chain, white = models(tmp_path, names), 255 if dtype is np.uint8 else 1
    pixels, fractions = dtype(photo() * (white / 255)), []
    result = Filter(chain, ops=ops, memory=0.2, **options)(pixels, progress=fractions.append)
    assert distance(result, Filter(chain, device="cpu", **options)(pixels)) <= (1 if white > 1 else 1e-5)
    assert fractions == sorted(fractions) and fractions[len(fractions) // 2] < 0.95


def test_a_model_that_must_run_whole_feeds_the_next(cpu, tmp_path):
    (blended,) = models(tmp_path, [next(iter(GLOBAL))], GLOBAL)
    options = {"ops": cpu, "memory": 0.1, "tile": 30}
    in_turn = Filter("blur", ops=cpu)(Filter(blended, ops=cpu, memory=0.05, tile=30)(photo() / 255)) * 255
    assert distance(Filter([blended, "blur"], **options)(photo()), in_turn) < 0.6


def test_a_stream_gives_any_rows_and_goes_back_only_when_it_must():
    pixels, made = noise(20, 9, 3), []

    def make():
        made.append(1)
        yield from (pixels[y : y + 3, x : x + 5] for y in range(0, 20, 3) for x in (0, 5, 9))

    stream = LazyPixels(pixels.shape, pixels.dtype, make)
    for rows in np.s_[:4, 2:5, 11:12, 11:30]:
        np.testing.assert_array_equal(stream[rows], pixels[rows])
    assert len(made) == 1
    np.testing.assert_array_equal(stream[1:8], pixels[1:8])
    np.testing.assert_array_equal(stream, pixels)
    assert len(made) == 3
