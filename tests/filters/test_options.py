import pickle

import numpy as np
import pytest
from PIL import Image

from pixelops import Filter
from pixelops.support.errors import InputError
from tests.filters.networks import LOCAL, distance, photo, reference, save

IDENTITY = "y = Identity(x)"


def bicubic(pixels, size):
    bands = [
        Image.fromarray(np.float32(band)).resize(size, Image.Resampling.BICUBIC) for band in pixels.transpose(2, 0, 1)
    ]
    return np.dstack(bands).clip(0, 255)


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({"scale": 1.5}, (152, 112)),
        ({"size": "20x90"}, (20, 90)),
        ({"size": "x30"}, (40, 30)),
        ({"size": (101, None)}, (101, 75)),
    ],
)
def test_scale_and_size(cpu, tmp_path, options, size):
    apply = Filter(save(tmp_path, IDENTITY), ops=cpu, **options)
    assert apply.result_shape((75, 101, 3)) == (size[1], size[0], 3)
    assert distance(apply(photo()), bicubic(photo(), size)) <= 0.51


def test_scale_is_of_the_input_and_leaves_no_fringe(ops):
    sprite = np.zeros((24, 24, 4), np.uint8)
    sprite[8:16, 8:16] = 240, 200, 40, 255
    result = Filter("upscale2x", ops=ops, scale=1.25)(sprite)
    assert result.shape == (30, 30, 4)
    assert np.abs(result[result[..., 3] > 8][:, :3].astype(int) - (240, 200, 40)).max() <= 4


@pytest.mark.parametrize("strength", [0, 0.4])
def test_strength_blends_with_plain_resampling(cpu, strength):
    full, plain = Filter("upscale2x", ops=cpu)(photo() / 255) * 255, bicubic(photo(), (202, 150))
    result = Filter("upscale2x", ops=cpu, strength=strength)(photo())
    inside = (plain > 0) & (plain < 255)
    assert distance(result[inside], (plain + strength * (full - plain))[inside]) <= 0.51


def test_average_over_flips_and_rotations(ops, tmp_path):
    model, pixels = save(tmp_path, LOCAL["lopsided"][0]), photo(21, 34)
    turns = [(turn, step) for turn in range(4) for step in (1, -1)]
    results = [np.rot90(reference(model, np.rot90(pixels[::step], turn)), -turn)[::step] for turn, step in turns]
    assert distance(Filter(model, ops=ops, average=True)(pixels), np.mean(results, axis=0)) <= 0.51


@pytest.mark.parametrize("options", [{}, {"tile": 40}])
def test_sixteen_bits_survive_a_chain(ops, tmp_path, options):
    pixels = np.random.default_rng(0).integers(0, 2**16, (50, 61, 4), np.uint16)
    apply = Filter([save(tmp_path, IDENTITY)] * 2, ops=ops, **options)
    np.testing.assert_array_equal(apply(pixels), pixels, strict=True)


@pytest.mark.parametrize("channels", [1, 3])
def test_opaque_alpha_stays_opaque(cpu, channels):
    apply, colours = Filter("upscale2x", ops=cpu), photo()[..., :channels]
    result = apply(np.dstack([colours, np.full((75, 101), 255, np.uint8)]))
    np.testing.assert_array_equal(result, np.dstack([apply(colours), np.full((150, 202), 255, np.uint8)]), strict=True)


def test_a_filter_pickles_with_its_options():
    apply = Filter(["blur", "upscale2x"], device="cpu", strength=0.5, size="64x")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(apply))(photo()), apply(photo()))


def test_the_estimate_follows_the_size(cpu, monkeypatch):
    clock = iter(range(100))
    monkeypatch.setattr("time.perf_counter", lambda: next(clock))  # the 64x64 sample takes one second
    assert Filter("upscale2x", ops=cpu).estimate_seconds((640, 320)) == pytest.approx(50)


@pytest.mark.parametrize(
    "options",
    [
        *({"scale": value} for value in (0, -1, "2", np.inf, np.nan)),
        *({"size": value} for value in ("x", "0x5", "12", (1, 2, 3), 7)),
        {"scale": 2, "size": "4x4"},
        {"tile": 1.5},
        {"memory": 0},
        {"alpha": "keep"},
        {"work_size": "320x"},
        {"state": ["a"]},
        {"cutout": "yes"},
        {"strength": -1},
        {"channel_order": "grb"},
        {"stength": 1},
    ],
)
def test_wrong_options_are_named(cpu, options):
    with pytest.raises(InputError, match=next(iter(options)).replace("_", "-")):
        Filter("blur", ops=cpu, **options)
